// classify PLAN: prints the class of the 28x28 grey pixels on standard input.
#include <qrt/compile.h>
#include <qrt/qrt.h>

#include <algorithm>
#include <cstdio>

int main(int count, char **words) {
    uint8_t pixels[28 * 28];
    if (count != 2 || std::fread(pixels, sizeof pixels, 1, stdin) != 1)
        return 2;
    const qrt_image image = {pixels, 28, 28, 1, 28};
    float sample[28 * 28];
    float logits[10];
    const void *inputs[] = {sample};
    void *outputs[] = {logits};

    qrt_error error;
    qrt_plan *plan = qrt_plan_open(words[1], &error);
    qrt_context *context = plan ? qrt_context_create(plan, 2, &error) : nullptr;
    bool done = context &&
                qrt_plan_preprocess(plan, 0, &image, sample, sizeof sample, nullptr, &error) &&
                qrt_run(context, inputs, outputs, &error);
    std::puts(done ? qrt_plan_class_name(plan, std::max_element(logits, logits + 10) - logits)
                   : error.message);
    qrt_context_destroy(context);
    qrt_plan_close(plan);
    return !done;
}
