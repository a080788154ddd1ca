/* Folders, lists, label files, and choosing samples. */
#include "tests/importers/data_files.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct data_request *class_folders(const struct test *test) {
    write_grey_png(test, "d/dog/deeper/a.JPEG", 2, 30);
    write_grey_png(test, "d/Zebra/no extension", 2, 10);
    write_grey_png(test, "d/cat/b.png", 2, 20);
    write_grey_png(test, "d/cat/c.png", 3, 21);
    return image_request(test, in_folder(test, "d"));
}

static struct data open_data(const struct test *test, const struct data_request *request) {
    struct data data;
    assert_ok(test, qrt_data_open(test->region, request, &data, test->error));
    return data;
}

static const char *names_of(const struct test *test, const struct data_request *request) {
    return qrt_text_list(test->region, open_data(test, request).class_names);
}

static void class_folders_are_numbered_in_sorted_order(const struct test *test) {
    struct data_request *request = class_folders(test);
    write_text(test, "d/.DS_Store", "x");
    write_text(test, "d/cat/._b.png", "x");
    write_text(test, "d/LICENSE.txt", "x");
    write_grey_png(test, "d/.ipynb_checkpoints/b.png", 2, 99);
    assert_int_equal(mkfifo(in_folder(test, "d/pipe"), 0600), 0);
    assert_int_equal(symlink("..", in_folder(test, "d/cat/loop")), 0);
    assert_string_equal(list_samples(test, request), "10:0 20:1 21:1 30:2");
    assert_string_equal(names_of(test, request), "'Zebra', 'cat', 'dog'");
    assert_mentions(warnings_of(request->reporter), "skipped 4 stray files");
}

static void folders_that_are_not_the_classes_give_no_labels(const struct test *test) {
    struct data_request *request = class_folders(test);
    request->signature.classes = 1000;
    (void)list_samples(test, request);
    assert_mentions(warnings_of(request->reporter), "3 classes", "1000", "--labels");
    request->purpose = DATA_TO_CALIBRATE;
    assert_string_equal(list_samples(test, request), "10 20 21 30");
    assert_string_equal(names_of(test, request), "none");
}

static void numbered_folders_with_gaps_are_class_numbers(const struct test *test) {
    write_grey_png(test, "d/10/a.png", 2, 1);
    write_grey_png(test, "d/2/a.png", 2, 2);
    struct data_request *request = image_request(test, in_folder(test, "d"));
    request->signature.classes = 2;
    assert_string_equal(list_samples(test, request), "1:0 2:1");
    request->signature.classes = 11;
    assert_string_equal(list_samples(test, request), "1:10 2:2");
}

static void class_names_match_folders(const struct test *test) {
    static const char *const files[] = {
        "dog\nZebra\ncat",
        "\uFEFFDog \r\n\r\n\"zebra\"\r\ncat\r\n",
        "dog hound, cur\nzebra striped\ncat feline\n",
        "index,name\n0,dog\n1,Zebra\n2,cat\n",
        "label\ndog\nZebra\ncat\n",
    };
    struct data_request *request = class_folders(test);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        request->options.labels = write_text(test, "names.txt", files[i]);
        assert_string_equal(list_samples(test, request), "10:1 20:2 21:2 30:0");
    }
    write_text(test, "names.txt", "dog\nZebra\ncats\n");
    assert_mentions(list_samples(test, request), "folder 'cat'", "names.txt", "'cats'");
    request->options.labels = NULL;
    request->signature.class_names = TEXTS("cat", "dog", "Zebra");
    assert_string_equal(list_samples(test, request), "10:2 20:0 21:0 30:1");
    request->signature.class_names = TEXTS("cat", "dogs", "Zebra");
    assert_mentions(list_samples(test, request), "folder 'dog'", "the plan", "'dogs'");
}

static void an_offset_makes_room_for_a_background_class(const struct test *test) {
    struct data_request *request = class_folders(test);
    request->signature.classes = 4;
    request->options.label_offset = 1;
    assert_string_equal(list_samples(test, request), "10:1 20:2 21:2 30:3");
    assert_string_equal(names_of(test, request), "'background', 'Zebra', 'cat', 'dog'");
    request->signature.class_names = open_data(test, request).class_names;
    assert_string_equal(list_samples(test, request), "10:1 20:2 21:2 30:3");
}

static void label_files_for_each_sample(const struct test *test) {
    static const char *const files[] = {
        "2\n0\n0\n1\n",
        "label\r\n2.0\r\n0.0\r\n0.0\r\n1.0\r\n",
        ",label\n0,2\n1,0\n2,0\n3,1\n",
        "rat\nant\nant\nbee\n",
        "label,file,width\n2,d\\a.png,9\n0,b.png,9\n0,./c.png,9\n1,d.png,9\n",
        "file;class\nd.png;1\n\"a.png\";2\nc.png;0\nb.png;0\n",
    };
    for (int i = 0; i < 4; i++)
        write_grey_png(test, qrt_format(test->region, "d/%c.png", 'a' + i), 2, (uint8_t)i);
    struct data_request *request = image_request(test, in_folder(test, "d"));
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        request->options.labels = write_text(test, "labels.txt", files[i]);
        assert_string_equal(list_samples(test, request), "0:2 1:0 2:0 3:1");
    }
    write_text(test, "labels.txt", "2\n0\n0\n");
    assert_mentions(list_samples(test, request), "3 labels", "4 samples");
    write_text(test, "labels.txt", "2\n0\nN/A\n1\n");
    assert_mentions(list_samples(test, request), "'N/A'");
    write_text(test, "labels.txt", "0\n1\n2\n");
    assert_string_equal(names_of(test, request), "'0', '1', '2'");
    assert_int_equal(unlink(in_folder(test, "d/d.png")), 0); /* As many samples as classes. */
    assert_string_equal(list_samples(test, request), "0:0 1:1 2:2");
    write_text(test, "labels.txt", "rat\nant\nbee\n");
    assert_string_equal(list_samples(test, request), "0 1 2");
}

static const char *list_of(const struct test *test, const char *text) {
    return list_samples(test, image_request(test, write_text(test, "list.txt", text)));
}

static void write_listed_images(const struct test *test) {
    write_grey_png(test, "d/a.png", 2, 10);
    write_grey_png(test, "d/my caf\xC3\xA9, 2.png", 2, 20);
}

static void lists_as_people_save_them(const struct test *test) {
    static const char *const lists[] = {
        "d/a.png 2\nd/my caf\xC3\xA9, 2.png   0\n",
        "./d/a.png, 2\n\"d/my caf\xC3\xA9, 2.png\", 0",
        "\uFEFFfile;label\r\n\r\nd\\a.png;2\r\n;\r\nd\\my caf\xC3\xA9, 2.png;0\r\n",
        "Test set\n\nclass\twidth\tfile\n2\t9\td/a.png\n0\t9\td/my caf\xE9, 2.png\n",
        ",path,label\r0,d/a.png,2.0\r1,\"d/my caf\xC3\xA9, 2.png\",0.0\r",
        "# made by hand\nd/a.png 2\n# d/b.png 1\n\"d/my caf\xC3\xA9, 2.png\" 0\n",
        "d/a.png Ankle boot\nd/my caf\xC3\xA9, 2.png Bag\n",
    };
    write_listed_images(test);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct data_request *request = image_request(test, write_text(test, "list.txt", lists[i]));
        request->signature.class_names = TEXTS("Bag", "Coat", "Ankle boot");
        assert_string_equal(list_samples(test, request), "10:2 20:0");
    }
    assert_string_equal(list_of(test, "d/my caf\xC3\xA9, 2.png\nd/a.png\n"), "20 10");
    const char *wide = write_test_file(test, "wide.txt", u"\uFEFFd/a.png\t1\r\n", 24);
    assert_string_equal(list_samples(test, image_request(test, wide)), "10:1");
    assert_int_equal(chdir(test->folder), 0);
    assert_string_equal(
        list_samples(test, image_request(test, write_text(test, "e/list", "d/a.png"))), "10");
    assert_int_equal(chdir("/"), 0);
}

static void faults_in_lists_name_the_line(const struct test *test) {
    write_listed_images(test);
    assert_mentions(list_of(test, "d/gone.png 1\nd/a.png 2\n"), "line 1", "'d/gone.png'");
    assert_mentions(list_of(test, "d/a.png 2\n\nnonsense\n"), "line 3", "'nonsense'");
    assert_mentions(list_of(test, "d/a.png 2\nd/a.png\n"), "line 1 has a label", "line 2");
    assert_mentions(list_of(test, "d/a.png,12,7\n"), "'12', '7'", "--label-feature");
    assert_mentions(list_of(test, "d/a.png -1\n"), "'-1'");
    assert_mentions(list_of(test, "\r\n"), "list.txt", "empty");
    assert_mentions(list_of(test, "Dear reader,\n"), "list.txt", "names none");
}

static void bad_samples_are_named_or_skipped(const struct test *test) {
    assert_mentions(list_samples(test, image_request(test, test->folder)), "empty");
    write_text(test, "d/notes.txt", "x");
    struct data_request *request = image_request(test, in_folder(test, "d"));
    assert_mentions(list_samples(test, request), "no samples", "notes.txt");
    write_text(test, "d/a.jpg", "<html>");
    request->options.skip_bad = true;
    assert_mentions(list_samples(test, request), "every sample");
    write_grey_png(test, "d/b.png", 2, 20);
    assert_string_equal(list_samples(test, request), "20");
    assert_mentions(warnings_of(request->reporter), "skipped sample", "a.jpg");
    struct data data = open_data(test, request);
    for (uint64_t seed = 0; seed < 4; seed++) {
        const struct samples *chosen = qrt_data_to_calibrate(&data, (struct selection){1, 0, seed},
                                                             request->reporter, test->error);
        assert_mentions(read_good_sample(test, chosen, 0).name, "b.png");
    }
    request->options.skip_bad = false;
    assert_mentions(list_samples(test, request), "a.jpg", "no JPEG");
}

/* Bit n stands for sample n. */
static uint64_t set_of(const struct test *test, const struct samples *samples) {
    assert_ok(test, samples);
    uint64_t set = 0;
    for (int64_t i = 0; i < samples->count; i++)
        set |= (uint64_t)1 << (int)*(float *)read_good_sample(test, samples, i).inputs[0].data;
    return set;
}

static void choices_are_seeded_and_respect_classes(const struct test *test) {
    const uint64_t classes[] = {0x1F, 0x3E0, 0xFFFFFFFC00};
    for (int i = 0; i < 40; i++)
        write_grey_png(test, qrt_format(test->region, "d/%d/%d.png", i < 10 ? i / 5 : 2, i), 2,
                       (uint8_t)i);
    struct data_request *request = image_request(test, in_folder(test, "d"));
    struct reporter *reporter = request->reporter;
    struct data data = open_data(test, request);
    struct selection six = {.limit = 6};
    struct selection split = {.split = 0.8, .seed = 5};
    uint64_t picked = set_of(test, qrt_data_to_calibrate(&data, six, reporter, test->error));
    uint64_t first = set_of(test, qrt_data_to_calibrate(&data, split, reporter, test->error));
    uint64_t rest = set_of(test, qrt_data_to_score(&data, split, reporter, test->error));
    assert_int_equal(first & rest, 0);
    assert_int_equal(first | rest, 0xFFFFFFFFFF);
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        assert_int_equal(__builtin_popcountll(picked & classes[i]), 2);
        assert_int_equal(5 * __builtin_popcountll(rest & classes[i]),
                         __builtin_popcountll(classes[i]));
    }
    assert_int_equal(set_of(test, qrt_data_to_calibrate(&data, six, reporter, test->error)),
                     picked);
    six.seed = 1;
    assert_int_not_equal(set_of(test, qrt_data_to_calibrate(&data, six, reporter, test->error)),
                         picked);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(class_folders_are_numbered_in_sorted_order),
        TEST(folders_that_are_not_the_classes_give_no_labels),
        TEST(numbered_folders_with_gaps_are_class_numbers),
        TEST(class_names_match_folders),
        TEST(an_offset_makes_room_for_a_background_class),
        TEST(label_files_for_each_sample),
        TEST(lists_as_people_save_them),
        TEST(faults_in_lists_name_the_line),
        TEST(bad_samples_are_named_or_skipped),
        TEST(choices_are_seeded_and_respect_classes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
