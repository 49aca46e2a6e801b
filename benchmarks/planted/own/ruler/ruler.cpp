#include "ruler.h"

int inches_to_points(int inches) {
    return inches * 72;
}

int count_marks(int length, int step) {
    return length / step + 1;
}
