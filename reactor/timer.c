/* Timers, kept in a hierarchical wheel so that starting and stopping take constant time.
 *
 * Read a deadline as eleven digits in base 64. A timer's level is the highest digit in which its
 * deadline differs from the wheel's time, and its slot is that digit's value. So the earliest
 * timers are in the first occupied slot of the lowest occupied level. When time reaches a slot, its
 * timers are placed again and fall to lower levels, until they are due: a radix sort, done only for
 * the few timers that live long enough to need it.
 *
 * A timer that moves later stays where it is, and is placed by its new deadline when its old slot
 * comes up. That makes the commonest operation, putting off a timeout, a plain store. */
#include "loop_private.h"

static oklo_timer *timer_of(oklo_link *link) {
    return OKLO_CONTAINER_OF(link, oklo_timer, link);
}

/* ---- The wheel ---- */

typedef struct slot_span {
    size_t index;
    oklo_time start, length;
} slot_span;

static slot_span span_of(const oklo_wheel *wheel, unsigned level, unsigned digit) {
    unsigned shift = level * OKLO_WHEEL_BITS;
    oklo_time higher_digits = wheel->now >> shift & ~(oklo_time)(OKLO_WHEEL_SLOTS - 1);
    return (slot_span){level * OKLO_WHEEL_SLOTS + digit, (higher_digits | digit) << shift,
                       (oklo_time)1 << shift};
}

static slot_span first_slot(const oklo_wheel *wheel) {
    unsigned level = (unsigned)__builtin_ctz(wheel->occupied_levels);
    return span_of(wheel, level, (unsigned)__builtin_ctzll(wheel->occupied_slots[level]));
}

static void place(oklo_wheel *wheel, oklo_timer *timer) {
    if (timer->deadline <= wheel->now) {
        oklo_list_append(&wheel->due, &timer->link);
        return;
    }
    unsigned level =
        (63U - (unsigned)__builtin_clzll(timer->deadline ^ wheel->now)) / OKLO_WHEEL_BITS;
    unsigned digit = (timer->deadline >> (level * OKLO_WHEEL_BITS)) % OKLO_WHEEL_SLOTS;
    oklo_link *slot = &wheel->slots[level * OKLO_WHEEL_SLOTS + digit];
    if (!(wheel->occupied_slots[level] >> digit & 1)) {
        oklo_list_init(slot);
        wheel->occupied_slots[level] |= (uint64_t)1 << digit;
        wheel->occupied_levels |= 1U << level;
        wheel->next = OKLO_MIN(wheel->next, span_of(wheel, level, digit).start);
    }
    oklo_list_append(slot, &timer->link);
}

/* Notes that a slot has become empty. */
static void vacate(oklo_wheel *wheel, size_t index) {
    size_t level = index / OKLO_WHEEL_SLOTS;
    wheel->occupied_slots[level] &= ~((uint64_t)1 << (index % OKLO_WHEEL_SLOTS));
    if (!wheel->occupied_slots[level])
        wheel->occupied_levels &= ~(1U << level);
    wheel->next = wheel->occupied_levels ? first_slot(wheel).start : OKLO_NEVER;
}

static void unplace(oklo_wheel *wheel, oklo_timer *timer) {
    /* With the same neighbour on both sides it is alone in its list, which may be a slot. */
    uintptr_t offset = (uintptr_t)timer->link.next - (uintptr_t)wheel->slots;
    if (timer->link.next == timer->link.previous && offset < sizeof wheel->slots)
        vacate(wheel, offset / sizeof *wheel->slots);
    oklo_list_remove(&timer->link);
}

/* Moves the wheel's time on to its first occupied slot, and places that slot's timers again. */
static void cascade(oklo_wheel *wheel, oklo_time now) {
    slot_span slot = first_slot(wheel);
    oklo_link timers;
    oklo_list_move(&timers, &wheel->slots[slot.index]);
    vacate(wheel, slot.index);
    wheel->now = slot.start;
    if (timers.next == timers.previous) { /* A timer on its own needs no sorting. */
        oklo_time deadline = timer_of(timers.next)->deadline;
        if (deadline <= now && deadline - slot.start < slot.length)
            wheel->now = deadline;
    }
    for (oklo_link *link = timers.next, *next; link != &timers; link = next) {
        next = link->next;
        place(wheel, timer_of(link));
    }
}

static void fire(oklo_loop *loop, oklo_timer *timer) {
    oklo_time interval = timer->interval;
    if (interval) {
        /* Counting from the deadline avoids drift, and skipping missed beats avoids a burst. */
        oklo_time last_beat = loop->now - (loop->now - timer->deadline) % interval;
        timer->deadline = oklo_time_add(last_beat, interval);
        place(&loop->wheel, timer);
    } else {
        loop->holds -= !timer->background;
    }
    timer->callback(loop, timer);
}

static OKLO_NOINLINE bool fire_due(oklo_loop *loop, oklo_time now) {
    oklo_wheel *wheel = &loop->wheel;
    while (wheel->occupied_levels && wheel->next <= now)
        cascade(wheel, now);
    wheel->now = now;
    /* Timers that these callbacks start wait for the next turn, so they cannot starve I/O. */
    oklo_link due;
    oklo_list_move(&due, &wheel->due);
    bool any = !oklo_list_is_empty(&due);
    for (oklo_link *link; (link = oklo_list_pop(&due));)
        fire(loop, timer_of(link));
    return any;
}

bool oklo_timers_expire(oklo_loop *loop, oklo_time now) {
    if (oklo_timers_next(&loop->wheel) <= now)
        return fire_due(loop, now);
    loop->wheel.now = now;
    return false;
}

/* ---- Timers ---- */

static OKLO_NOINLINE void place_anew(oklo_loop *loop, oklo_timer *timer) {
    if (oklo_timer_is_running(timer))
        unplace(&loop->wheel, timer);
    else
        loop->holds += !timer->background;
    place(&loop->wheel, timer);
}

void oklo_timer_start_at(oklo_loop *loop, oklo_timer *timer, oklo_time deadline,
                         oklo_timer_callback *callback) {
    /* One that is already due has left the wheel, and would fire out of order if it stayed. */
    bool may_stay = oklo_timer_is_running(timer) && deadline >= timer->deadline &&
                    timer->deadline > loop->wheel.now;
    timer->deadline = deadline;
    timer->callback = callback;
    timer->interval = 0;
    if (!may_stay)
        place_anew(loop, timer);
}

void oklo_timer_start(oklo_loop *loop, oklo_timer *timer, oklo_time delay,
                      oklo_timer_callback *callback) {
    oklo_timer_start_at(loop, timer, oklo_time_add(oklo_loop_read_clock(loop), delay), callback);
}

void oklo_timer_repeat(oklo_loop *loop, oklo_timer *timer, oklo_time interval,
                       oklo_timer_callback *callback) {
    oklo_timer_start(loop, timer, interval, callback);
    timer->interval = OKLO_MAX(interval, 1) & INT64_MAX;
}

void oklo_timer_stop(oklo_loop *loop, oklo_timer *timer) {
    if (!oklo_timer_is_running(timer))
        return;
    loop->holds -= !timer->background;
    unplace(&loop->wheel, timer);
}

void oklo_timer_set_background(oklo_loop *loop, oklo_timer *timer, bool background) {
    if (oklo_timer_is_running(timer))
        loop->holds = loop->holds + timer->background - background;
    timer->background = background;
}
