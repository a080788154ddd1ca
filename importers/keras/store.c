/* libhdf5 trusts its input: one wrong byte can crash it or hang it. Its error printing and plugin
 * loading are also settings of the whole process. So a child process reads the file, and sends
 * what it holds through a pipe. It follows hard links alone, and so opens no other file. */
#include "importers/keras/store.h"

#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RECORD_ALIGNMENT = 64,
    MAX_COMPRESSION = 1032, /* Deflate's. */
    LEAST_SECONDS = 2,
    BYTES_PER_SECOND = 1 << 20, /* Of CPU time: far slower than any file that is whole. */
};

enum record_kind { RECORD_ARRAY, RECORD_TEXTS, RECORD_REFUSAL, RECORD_END };

/* Its path follows, and then its contents: floats, or strings that each end in a 0. Each of the
 * three is padded to RECORD_ALIGNMENT. */
struct record {
    enum record_kind kind;
    size_t path_bytes, bytes;
    qrt_shape shape;
};

static size_t padded(size_t bytes) {
    return (size_t)round_up((int64_t)bytes, RECORD_ALIGNMENT);
}

/* The child. It leaves at the first failure, and so frees nothing but the arrays. */

struct reader {
    int pipe;
    size_t file_bytes;
    const char *path;
};

static int64_t checked(int64_t status) {
    if (status < 0)
        _exit(EXIT_FAILURE);
    return status;
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory)
        _exit(EXIT_FAILURE);
    return memory;
}

static void send_bytes(const struct reader *reader, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;)
        done += (size_t)checked(write(reader->pipe, (const char *)bytes + done, size - done));
}

static void send_record(const struct reader *reader, struct record record, const char *path,
                        const void *contents) {
    static const char zeros[RECORD_ALIGNMENT];
    record.path_bytes = strlen(path) + 1;
    const struct bytes parts[] = {{(const uint8_t *)&record, sizeof record},
                                  {(const uint8_t *)path, record.path_bytes},
                                  {contents, record.bytes}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        send_bytes(reader, parts[i].data, parts[i].size);
        send_bytes(reader, zeros, padded(parts[i].size) - parts[i].size);
    }
}

static _Noreturn void refuse(const struct reader *reader, const char *reason) {
    send_record(reader, (struct record){RECORD_REFUSAL, .bytes = strlen(reason) + 1}, reader->path,
                reason);
    _exit(EXIT_FAILURE);
}

static void send_dataset(const struct reader *reader, hid_t dataset) {
    hid_t space = checked(H5Dget_space(dataset)), layout = checked(H5Dget_create_plist(dataset));
    H5T_class_t class = H5Tget_class(checked(H5Dget_type(dataset)));
    if (H5Pget_external_count(layout) != 0 || H5Pget_layout(layout) == H5D_VIRTUAL)
        refuse(reader, "lies in another file");
    hsize_t dims[H5S_MAX_RANK];
    struct record record = {RECORD_ARRAY, .bytes = sizeof(float)};
    record.shape.rank = (size_t)checked(H5Sget_simple_extent_dims(space, dims, NULL));
    if ((class != H5T_FLOAT && class != H5T_INTEGER) || record.shape.rank > QRT_MAX_RANK)
        return;
    for (size_t axis = 0; axis < record.shape.rank; axis++) {
        record.shape.dims[axis] = (int64_t)dims[axis];
        if (dims[axis] > INT32_MAX ||
            __builtin_mul_overflow(record.bytes, dims[axis], &record.bytes))
            refuse(reader, "is damaged");
    }
    size_t stored =
        (size_t)min_i64((int64_t)H5Dget_storage_size(dataset), (int64_t)reader->file_bytes);
    if (record.bytes / sizeof(float) / MAX_COMPRESSION > stored)
        refuse(reader, "is damaged");
    void *contents = allocate(record.bytes, 1);
    if (H5Dread(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, contents) < 0)
        refuse(reader, "is damaged, or needs a compression plugin");
    send_record(reader, record, reader->path, contents);
    free(contents);
}

static herr_t send_attribute(hid_t owner, const char *name, const H5A_info_t *info, void *user) {
    (void)info;
    const struct reader *reader = user;
    hid_t attribute = checked(H5Aopen(owner, name, H5P_DEFAULT));
    hid_t type = checked(H5Aget_type(attribute));
    if (H5Tget_class(type) != H5T_STRING)
        return H5Aclose(attribute);
    size_t count = (size_t)checked(H5Sget_simple_extent_npoints(checked(H5Aget_space(attribute))));
    bool pointers = checked(H5Tis_variable_str(type));
    size_t width = pointers ? sizeof(char *) : H5Tget_size(type);
    if (count > reader->file_bytes || width > reader->file_bytes)
        return -1;
    char *items = allocate(count, width);
    checked(H5Aread(attribute, type, items));

    struct record record = {.kind = RECORD_TEXTS};
    char *texts = NULL, *path = NULL;
    FILE *stream = open_memstream(&texts, &record.bytes);
    for (size_t i = 0; stream && i < count; i++) {
        const char *text = pointers ? ((char **)items)[i] : items + i * width;
        checked(fprintf(stream, "%.*s%c", pointers ? -1 : (int)width, text ? text : "", 0));
    }
    checked(stream ? fclose(stream) : -1);
    checked(asprintf(&path, "%s@%s", reader->path, name));
    send_record(reader, record, path, texts);
    free(items);
    free(texts);
    free(path);
    return H5Aclose(attribute);
}

static herr_t send_link(hid_t root, const char *path, const H5L_info_t *link, void *user) {
    struct reader *reader = user;
    reader->path = path;
    if (strncmp(path, "optimizer", strlen("optimizer")) == 0)
        return 0;
    if (link->type != H5L_TYPE_HARD)
        refuse(reader, "is a link to another place or file");
    hid_t object = checked(H5Oopen(root, path, H5P_DEFAULT));
    if (H5Iget_type(object) == H5I_DATASET)
        send_dataset(reader, object);
    else
        checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, send_attribute, reader));
    return H5Oclose(object);
}

/* Drops the host's signal handlers, and makes a crash or an endless loop end quietly. */
static void isolate(size_t file_bytes) {
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    rlim_t seconds = LEAST_SECONDS + file_bytes / BYTES_PER_SECOND;
    setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    checked(H5Eset_auto2(H5E_DEFAULT, NULL, NULL));
    checked(H5PLset_loading_state(0));
}

static _Noreturn void send_file(struct bytes file, int pipe) {
    struct reader reader = {pipe, file.size, ""};
    isolate(file.size);
    hid_t access = checked(H5Pcreate(H5P_FILE_ACCESS));
    checked(H5Pset_fapl_core(access, 1, false));
    checked(H5Pset_file_image(access, (void *)file.data, file.size));
    hid_t root = checked(H5Fopen("/dev/null/image", H5F_ACC_RDONLY, access)); /* No such file. */
    checked(H5Pclose(access));
    checked(H5Aiterate2(root, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, send_attribute, &reader));
    checked(H5Lvisit(root, H5_INDEX_NAME, H5_ITER_NATIVE, send_link, &reader));
    send_record(&reader, (struct record){.kind = RECORD_END}, "", NULL);
    _exit(EXIT_SUCCESS);
}

/* The parent. */

struct child {
    pid_t id;
    int pipe;
};

static void reap(void *resource) {
    const struct child *child = resource;
    close(child->pipe); /* A child that is still writing dies of it. */
    while (child->id > 0 && waitpid(child->id, NULL, 0) < 0 && errno == EINTR)
        continue;
}

static int64_t read_pipe(void *state, void *buffer, size_t size, qrt_error *error) {
    ssize_t count = 0;
    do
        count = read(((const struct child *)state)->pipe, buffer, size);
    while (count < 0 && errno == EINTR);
    if (count < 0)
        qrt_error_set(error, QRT_FAILED, "cannot read it: %s", strerror(errno));
    return count;
}

static bool receive(struct region *region, struct bytes file, struct bytes *records,
                    qrt_error *error) {
    struct region *scratch = qrt_region_child(region);
    struct child *child = NEW(scratch, struct child, 1);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return qrt_fail(error, "cannot make a pipe to read it: %s", strerror(errno));
    *child = (struct child){fork(), ends[0]};
    if (child->id == 0) {
        close(ends[0]);
        send_file(file, ends[1]);
    }
    bool started =
        child->id > 0 || qrt_fail(error, "cannot start a process to read it: %s", strerror(errno));
    close(ends[1]);
    qrt_region_defer(scratch, reap, child);
    bool done = started && qrt_file_spool(region, (struct stream){read_pipe, child, file.size},
                                          records, error);
    qrt_region_clear(scratch);
    return done;
}

/* The next `size` bytes, or NULL if the records end before them. A text must end in a 0. */
static const void *take(struct bytes *records, size_t size, bool text) {
    const uint8_t *start = records->data;
    if (size > records->size || padded(size) > records->size || (text && size && start[size - 1]))
        return NULL;
    *records = (struct bytes){start + padded(size), records->size - padded(size)};
    return start;
}

bool qrt_store_read(struct region *region, struct bytes file, struct store *store,
                    qrt_error *error) {
    struct bytes records;
    *store = (struct store){0};
    if (!receive(region, file, &records, error))
        return false;
    for (const struct record *record; (record = take(&records, sizeof *record, false));) {
        struct store_item item = {.path = take(&records, record->path_bytes, true)};
        const char *contents = take(&records, record->bytes, record->kind != RECORD_ARRAY);
        if (!item.path || !contents)
            break;
        if (record->kind == RECORD_END)
            return true;
        if (record->kind == RECORD_REFUSAL)
            return qrt_fail(error, "its entry '%s' %s; save the model again", item.path, contents);
        if (record->kind == RECORD_ARRAY)
            item.array = (struct array){QRT_F32, record->shape, (void *)contents};
        else
            for (size_t at = 0; at < record->bytes; at += strlen(contents + at) + 1)
                APPEND(region, item.texts, item.text_count, contents + at);
        APPEND(region, store->items, store->count, item);
    }
    return qrt_fail(error, "its HDF5 data is truncated or damaged; download or save it again");
}
