/* The habits that the emulated kqueue shares with poll. See habits.c. */
#ifndef OKLO_TESTS_KQUEUE_HABITS_H
#define OKLO_TESTS_KQUEUE_HABITS_H

#include <stdbool.h>

bool habit_refuses_device(int fd);
bool habit_hides_end(int fd);

#endif
