#pragma once

int inches_to_points(int inches);
int count_marks(int length, int step);
