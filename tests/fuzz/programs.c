#include "tests/fuzz/programs.h"

#include "tests/fuzz/fuzz.h"

bool fuzz_programs(struct trial *trial, qrt_error *error) {
    if (qrt_has_magic(trial->file, 0, "{", 1))
        return serve_request(trial->file.data, trial->file.size, error);
    int64_t type = random_between(&trial->random, QRT_F32, QRT_BOOL);
    return read_edge_input(trial->path, random_one_in(&trial->random, 2) ? QRT_F32 : type, error);
}
