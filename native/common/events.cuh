// Output as JSON lines, each with an "event" key. bench.ReadEvents reads them.
#pragma once

#include <cmath>
#include <cstdio>
#include <exception>
#include <string>
#include <type_traits>
#include <vector>

// A 64-bit value as text, since JSON readers would round it as a number.
inline std::string hex(unsigned long long value) {
    char digits[17];
    std::snprintf(digits, sizeof digits, "%016llx", value);
    return digits;
}

class Event {
public:
    explicit Event(const char* name) { add("event", name); }

    Event& add(const char* key, const std::string& value) {
        std::string quoted = "\"";
        for (unsigned char c : value) {
            if (c == '"' || c == '\\') quoted += '\\';
            quoted += c < 0x20 ? ' ' : static_cast<char>(c);
        }
        return raw(key, quoted + "\"");
    }

    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
    Event& add(const char* key, T value) {
        return raw(key, number(value));
    }

    Event& add(const char* key, const std::vector<double>& values) {
        std::string items;
        for (double value : values) items += (items.empty() ? "" : ",") + number(value, "%.5g");
        return raw(key, "[" + items + "]");
    }

    // The line without its closing brace.
    std::string so_far() const { return "{" + fields_; }

    // Flushes, so that a kill loses no finished result.
    void print() const {
        std::printf("%s}\n", so_far().c_str());
        std::fflush(stdout);
    }

private:
    template <class T>
    static std::string number(T value, const char* format = "%.9g") {
        if constexpr (std::is_integral_v<T>) {
            return std::to_string(value);
        } else {
            char digits[32];
            std::snprintf(digits, sizeof digits, format, static_cast<double>(value));
            return std::isfinite(value) ? digits : "null";
        }
    }

    Event& raw(const char* key, const std::string& json) {
        fields_ += (fields_.empty() ? "\"" : ",\"") + std::string(key) + "\":" + json;
        return *this;
    }

    std::string fields_;
};

// Runs a program's body, which returns whether all its results were right, and
// closes the output with "end" or "error". Returns the exit code.
template <class Body>
int report(Body body) {
    try {
        bool right = body();
        Event("end").print();
        return right ? 0 : 1;
    } catch (const std::exception& error) {
        Event("error").add("message", error.what()).print();
        return 2;
    }
}
