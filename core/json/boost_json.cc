// The compiled part of Boost.JSON. It is built here so that core/ needs only
// Boost's headers, on any target.

#include <boost/json/src.hpp>
