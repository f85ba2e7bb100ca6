// Command lines of "--name value" pairs.
#pragma once

#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

class Flags {
public:
    // The defaults also say which flags there are.
    Flags(int argc, char** argv, std::map<std::string, std::string> defaults) : values_(std::move(defaults)) {
        for (int i = 1; i < argc; i += 2) {
            auto flag = values_.find(argv[i]);
            if (flag == values_.end() || i + 1 == argc) {
                std::string known;
                for (const auto& entry : values_) known += " " + entry.first;
                throw std::invalid_argument(std::string(argv[i]) + " is unknown or has no value; the flags are" + known);
            }
            flag->second = argv[i + 1];
        }
    }

    const std::string& text(const std::string& name) const { return values_.at(name); }

    template <class T>
    T number(const std::string& name, T least) const {
        std::istringstream in(text(name));
        T value{};
        if (in.peek() == '-' || !(in >> value) || !in.eof() || value < least) {
            throw std::invalid_argument(name + " takes a number of at least " + std::to_string(least) + ", not " + text(name));
        }
        return value;
    }

    std::vector<std::string> list(const std::string& name) const {
        std::vector<std::string> items;
        std::istringstream in(text(name));
        for (std::string item; std::getline(in, item, ',');) items.push_back(item);
        return items;
    }

private:
    std::map<std::string, std::string> values_;
};
