/* A plan's tables are words at fixed places, which libFuzzer's insertions would only shift. */
#include "runtime/format.h"
#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

static uint32_t word_at(const uint8_t *data, int64_t index) {
    uint32_t word;
    memcpy(&word, data + index * 4, sizeof word);
    return word;
}

/* The words of one section, so that a small one is tried as often as the weights. */
static struct range choose_words(struct random *random, const uint8_t *data, size_t size) {
    struct plan_section section;
    size_t at = sizeof(struct plan_header) +
                (size_t)random_between(random, 0, SECTION_KIND_COUNT - 1) * sizeof section;
    memcpy(&section, data + at, sizeof section);
    if (section.offset > size || section.bytes > size - section.offset || section.bytes < 4)
        return (struct range){0, (int64_t)size / 4};
    return (struct range){(int64_t)section.offset / 4,
                          (int64_t)(section.offset + section.bytes) / 4};
}

static void mutate_word(struct random *random, uint8_t *data, struct range words) {
    static const uint32_t extremes[] = {0,        UINT32_MAX, INT32_MAX,  1U << 31,  1U << 15,
                                        1U << 16, 0x7F7FFFFF, 0x7F800000, 0x7FC00000};
    int64_t index = random_between(random, words.begin, words.end - 1);
    uint32_t word = word_at(data, index);
    const uint32_t choices[] = {
        (uint32_t)random_between(random, 0, 40),
        word + (uint32_t)random_between(random, -2, 2),
        word ^ 1U << random_between(random, 0, 31),
        word_at(data, random_between(random, words.begin, words.end - 1)),
        extremes[random_between(random, 0, COUNT_OF(extremes) - 1)],
    };
    memcpy(data + index * 4, &choices[random_between(random, 0, COUNT_OF(choices) - 1)], 4);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    struct random random = {seed};
    size_t least = sizeof(struct plan_header) + SECTION_KIND_COUNT * sizeof(struct plan_section);
    if (size < least || memcmp(data, PLAN_MAGIC, strlen(PLAN_MAGIC)) != 0 ||
        random_one_in(&random, 16))
        return LLVMFuzzerMutate(data, size, room);
    for (int64_t count = random_between(&random, 1, 2); count > 0; count--)
        mutate_word(&random, data, choose_words(&random, data, size));
    return size;
}
