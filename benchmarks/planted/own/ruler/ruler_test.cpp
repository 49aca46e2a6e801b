#include <assert.h>
#include <string.h>

#include "ruler.h"

int main(int, char **arguments) {
    if (strcmp(arguments[1], "inches") == 0) {
        assert(inches_to_points(2) == 144);
    } else {
        assert(count_marks(10, 5) == 3);
    }
}
