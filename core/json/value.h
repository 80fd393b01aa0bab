#ifndef CORE_JSON_VALUE_H_
#define CORE_JSON_VALUE_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/json/number.h"

namespace custody::json {

class Value;
struct Member;

using Array = std::vector<Value>;

// A JSON object. Members keep their order, and looking one up takes time in
// proportion to their number.
class Object {
 public:
  Object();
  // The keys of `members` must be distinct.
  explicit Object(std::vector<Member> members);

  const Value* Find(std::string_view key) const;
  Value* Find(std::string_view key);

  // Replaces the member, or adds it at the end. Calls can be chained:
  //   Value point = Object().Set("x", 1).Set("y", 2);
  Object& Set(std::string_view key, Value value) &;
  Object&& Set(std::string_view key, Value value) &&;

  // Removes the member and returns its value, if there is one.
  std::optional<Value> Take(std::string_view key);

  const Member* begin() const;
  const Member* end() const;
  size_t size() const;
  bool empty() const;

 private:
  std::vector<Member> members_;
};

// Any JSON value. The accessors never fail: on a value of another type they
// give null, empty or nothing, so `value["a"]["b"].text()` is always safe.
class Value {
 public:
  // NOLINTBEGIN(google-explicit-constructor): these all are JSON values.
  Value();
  Value(std::nullptr_t);
  Value(std::same_as<bool> auto boolean) : Value(Boolean{boolean}) {}
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Value(Integer integer) : Value(Number(std::to_string(integer))) {}
  Value(Number number);
  Value(std::string text);
  Value(std::string_view text);
  Value(const char* text);
  Value(const std::vector<std::string>& texts);
  Value(Array array);
  Value(Object object);
  // NOLINTEND(google-explicit-constructor)

  // Defined out of line, which keeps the code that handles JSON small.
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  bool is_null() const { return std::holds_alternative<std::monostate>(data_); }
  const Number* number() const { return std::get_if<Number>(&data_); }
  const std::string* string() const { return std::get_if<std::string>(&data_); }
  const Array* array() const { return std::get_if<Array>(&data_); }
  const Object* object() const { return std::get_if<Object>(&data_); }
  Object* object() { return std::get_if<Object>(&data_); }
  std::optional<bool> boolean() const;

  // The number, if it is an integer of magnitude at most 2^53 - 1.
  std::optional<int64_t> safe_integer() const;
  // The strings of an array that holds nothing else.
  std::optional<std::vector<std::string>> strings() const;

  std::string_view text() const;
  const Array& items() const;
  const Object& members() const;

  // The member, or null if it is absent. Has() tells the two apart.
  const Value& operator[](std::string_view key) const;
  bool Has(std::string_view key) const;
  // Removes the member and returns it, or null if it is absent.
  Value Take(std::string_view key);

 private:
  struct Boolean {
    bool value;
  };
  explicit Value(Boolean boolean);

  std::variant<std::monostate, Boolean, Number, std::string, Array, Object>
      data_;
};

struct Member {
  std::string key;
  Value value;
};

inline const Member* Object::begin() const { return members_.data(); }
inline const Member* Object::end() const { return begin() + size(); }
inline size_t Object::size() const { return members_.size(); }
inline bool Object::empty() const { return members_.empty(); }

}  // namespace custody::json

#endif  // CORE_JSON_VALUE_H_
