// Runs pystring's tests under Catch2.
#pragma once
#include <catch2/catch.hpp>

#define PYSTRING_TEST_APP(name)
#define PYSTRING_ADD_TEST(group, name) TEST_CASE(#group " " #name, "[" #group "]")
#define PYSTRING_CHECK_EQUAL(actual, expected) REQUIRE((actual) == (expected))
