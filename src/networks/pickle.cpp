#include "networks/pickle.hpp"

#include <cstring>
#include <map>
#include <vector>

#include "base/error.hpp"

namespace tessera {
namespace {

/// The pickle machine. Its memo holds copies, so a few bytes could ask for a huge or deep value:
/// each value carries its cost, and both are bounded.
class Unpickler {
 public:
  explicit Unpickler(std::string_view bytes) : rest_(bytes) {}

  Json run() {
    for (char code = number<char>(); code != '.'; code = number<char>()) step(code);
    return pop().json;
  }

 private:
  struct Value {
    Json json;
    std::size_t size = 1;
    int depth = 0;
  };

  // NOLINTNEXTLINE(readability-function-size): one line for each opcode.
  void step(char code) {
    switch (code) {
      case '\x80': take(1); break;
      case '(': marks_.push_back(stack_.size()); break;
      case 'N': push(nullptr); break;
      case '\x88': push(true); break;
      case '\x89': push(false); break;
      case 'K': push(number<std::uint8_t>()); break;
      case 'M': push(number<std::uint16_t>()); break;
      case 'J': push(number<std::int32_t>()); break;
      case '\x8a': skip(number<std::uint8_t>()); break;  // No weight needs a long or a float.
      case 'G': skip(8); break;
      case 'X': push_text(take(number<std::uint32_t>())); break;
      case 'c':
        line();
        push_text(line());
        break;
      case '}': push(Json::object()); break;
      case ']':
      case ')': push(Json::array()); break;
      case 't': make_tuple(since_mark()); break;
      case '\x85': make_tuple(1); break;
      case '\x86': make_tuple(2); break;
      case '\x87': make_tuple(3); break;
      case 'a': append(1); break;
      case 'e': append(since_mark()); break;
      case 's': set_items(2); break;
      case 'u': set_items(since_mark()); break;
      case 'q': memo_[number<std::uint8_t>()] = copy(top()); break;
      case 'r': memo_[number<std::uint32_t>()] = copy(top()); break;
      case 'h': stack_.push_back(copy(memo_.at(number<std::uint8_t>()))); break;
      case 'j': stack_.push_back(copy(memo_.at(number<std::uint32_t>()))); break;
      case 'R':
      case '\x81': record_call(); break;
      case 'b': pop(); break;  // An object's state.
      case 'Q': break;         // A persistent id stands for itself.
      default: refuse("the pickle holds more than weights; save only model.state_dict()");
    }
  }

  std::string_view take(std::size_t count) {
    require(count <= rest_.size(), "the pickle is cut short");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::string_view line() {
    const auto text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  template <class T>
  T number() {
    T value{};
    const std::string_view bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  void skip(std::size_t count) {
    take(count);
    push(nullptr);
  }
  void push(Json json) { stack_.push_back({.json = std::move(json)}); }
  void push_text(std::string_view text) {
    stack_.push_back({.json = text, .size = 1 + text.size() / 16});
  }

  Value& top() {
    require(!stack_.empty(), "the pickle is damaged");
    return stack_.back();
  }

  Value pop() {
    Value value = std::move(top());
    stack_.pop_back();
    return value;
  }

  Value copy(const Value& value) {
    require((copied_ += value.size) < 5'000'000, "the pickle is too large");
    return value;
  }

  std::size_t since_mark() {
    require(!marks_.empty() && marks_.back() <= stack_.size(), "the pickle is damaged");
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  void make_tuple(std::size_t count) {
    require(count <= stack_.size(), "the pickle is damaged");
    Value tuple{.json = Json::array()};
    for (auto item = stack_.end() - static_cast<std::ptrdiff_t>(count); item != stack_.end();
         ++item) {
      absorb(tuple, *item);
      tuple.json.push_back(std::move(item->json));
    }
    stack_.resize(stack_.size() - count);
    stack_.push_back(std::move(tuple));
  }

  static void absorb(Value& whole, const Value& part) {
    whole.size += part.size;
    whole.depth = std::max(whole.depth, part.depth + 1);
    require(whole.depth < 64, "the pickle is nested too deeply");
  }

  /// The last `count` values, charged to the container beneath them.
  Json items_for_top(std::size_t count) {
    make_tuple(count);
    Value items = pop();
    absorb(top(), items);
    return std::move(items.json);
  }

  void append(std::size_t count) {
    for (Json& item : items_for_top(count)) top().json.push_back(std::move(item));
  }

  void set_items(std::size_t count) {
    Json items = items_for_top(count);
    for (std::size_t i = 0; i + 1 < count; i += 2) {
      if (items[i].is_string()) top().json[items[i].get<std::string>()] = std::move(items[i + 1]);
    }
  }

  void record_call() {
    make_tuple(2);
    Json& call = top().json;
    call =
        call[0] == "OrderedDict" ? Json::object() : Json{{"call", call[0]}, {"arguments", call[1]}};
  }

  std::string_view rest_;
  std::vector<Value> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::uint32_t, Value> memo_;
  std::size_t copied_ = 0;
};

}  // namespace

Json parse_pickle(std::string_view bytes) { return Unpickler(bytes).run(); }

}  // namespace tessera
