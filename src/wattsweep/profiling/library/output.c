// What a process tells wattsweep: lines in <pid>.log, and records in <pid>.records.
// `wattsweep.profiling.exchange` describes and reads both.

enum { KERNEL_RECORD, MEMSET_RECORD, COPY_RECORD, RANGE_RECORD };
struct record { uint64_t start_ns, end_ns; uint32_t type, id, device, correlation; };

struct batch { pthread_mutex_t lock; size_t count; struct record records[4096]; };  // unwritten

// The program's threads add ranges, and must never wait for the thread that adds CUPTI's records.
static struct batch range_batch = {PTHREAD_MUTEX_INITIALIZER};
static struct batch activity_batch = {PTHREAD_MUTEX_INITIALIZER};
static int log_file = -1, record_file = -1;
static atomic_int has_lost_records;
static atomic_int is_forked;  // a fork can use no GPU, and must not write its parent's files

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void sleep_ns(uint64_t duration_ns)
{
    struct timespec left = {duration_ns / 1000000000, duration_ns % 1000000000};
    while (nanosleep(&left, &left) && errno == EINTR) {}
}

static int starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

// Opens a file in wattsweep's folder, whose name is `format` with `number` in it.
static int open_shared(const char *format, int number, int flags)
{
    char name[64], path[PATH_MAX];
    snprintf(name, sizeof name, format, number);
    snprintf(path, sizeof path, "%s/%s", getenv("WATTSWEEP_EXCHANGE") ?: "/dev/null", name);
    return open(path, flags | O_CLOEXEC, 0600);
}

static int exists(const char *format, int number)
{
    int file = open_shared(format, number, O_RDONLY);
    return file >= 0 && !close(file);
}

static void note_fork(void) { is_forked = 1; }

static void open_files(void)
{
    log_file = open_shared("%d.log", getpid(), O_WRONLY | O_CREAT | O_APPEND);
    record_file = open_shared("%d.records", getpid(), O_WRONLY | O_CREAT | O_APPEND);
    pthread_atfork(NULL, NULL, note_fork);
}

static void open_output(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_files);
}

// Writes a line to the log. The program's text in it cannot begin another.
static __attribute__((format(printf, 1, 2))) void say(const char *format, ...)
{
    va_list values;
    char *line;
    va_start(values, format);
    int length = vasprintf(&line, format, values);
    va_end(values);
    if (length < 0)
        return;
    for (char *end = line; (end = strchr(end, '\n'));)
        *end = ' ';
    line[length] = '\n';
    (void)!write(log_file, line, length + 1);
    free(line);
}

// Writes a batch whose lock is held. Nothing follows a failed write, which may end within a record.
static void write_held(struct batch *batch)
{
    ssize_t bytes = batch->count * sizeof *batch->records;
    if (bytes && (has_lost_records || write(record_file, batch->records, bytes) != bytes))
        say("dropped %zu", batch->count), has_lost_records = 1;
    batch->count = 0;
}

static void write_records(struct batch *batch)
{
    pthread_mutex_lock(&batch->lock);
    write_held(batch);
    pthread_mutex_unlock(&batch->lock);
}

static void add_record(struct batch *batch, struct record record)
{
    pthread_mutex_lock(&batch->lock);
    batch->records[batch->count++] = record;
    if (batch->count == sizeof batch->records / sizeof *batch->records)
        write_held(batch);
    pthread_mutex_unlock(&batch->lock);
}

struct named { char *text; uint32_t id; };
struct names { const char *word; uint32_t most; pthread_mutex_t lock; void *tree; uint32_t count; };

static int compare_named(const void *one, const void *other)
{
    return strcmp(((const struct named *)one)->text, ((const struct named *)other)->text);
}

// Returns the number of a text, from 1, and logs one that is new. Returns 0 if there are too many.
// It takes the text over.
static uint32_t id_of(struct names *names, char *text)
{
    pthread_mutex_lock(&names->lock);
    struct named wanted = {text, 0}, **found = tfind(&wanted, &names->tree, compare_named);
    struct named *added = found || names->count == names->most ? NULL : malloc(sizeof *added);
    if (added) {
        *added = (struct named){text, wanted.id = ++names->count};
        tsearch(added, &names->tree, compare_named);
        say("%s %u %s", names->word, added->id, text);
    } else {
        wanted.id = found ? (*found)->id : 0;
        free(text);
    }
    pthread_mutex_unlock(&names->lock);
    return wanted.id;
}
