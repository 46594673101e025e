// The timeline: CUPTI's records of kernels, copies and memsets, on the monotonic clock.

// CUPTI hands a buffer over only once all its launches have ended, so a small one arrives soon.
enum { BUFFER_BYTES = 256 << 10 };

static struct names kernels = {"kernel", UINT32_MAX, PTHREAD_MUTEX_INITIALIZER};
static uint64_t cupti_ahead_ns;
// Unwanted records are thrown away, since turning them off can deadlock the CUPTI of CUDA 13.0.
static atomic_int is_recording;
static atomic_ulong latest_kernel_ns;  // the duration in the last record of a kernel

// Returns what names a kernel's launches of one shape, or NULL. The caller frees it.
static char *signature_of(const char *symbol, struct shape shape)
{
    char *text;
    unsigned *grid = shape.grid, *block = shape.block;
    int length = asprintf(&text, "%u,%u,%u/%u,%u,%u %s", grid[0], grid[1], grid[2], block[0],
                          block[1], block[2], symbol ?: "unnamed");
    return length < 0 ? NULL : text;
}

static void give_buffer(uint8_t **buffer, size_t *bytes, size_t *most_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *bytes = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void take_activity(const void *activity)
{
    const struct kernel_activity *kernel = activity;
    const struct memory_activity *memory = activity;
    int kind = kernel->kind;
    if (kind != CONCURRENT_KERNEL && kind != MEMSET && kind != COPY && kind != PEER_COPY)
        return;
    if (!kernel->start_ns || kernel->end_ns < kernel->start_ns)  // it had not ended yet
        return;
    struct record record = {kernel->start_ns - cupti_ahead_ns, kernel->end_ns - cupti_ahead_ns};
    if (kind == CONCURRENT_KERNEL) {
        char *signature = signature_of(kernel->name, kernel->shape);
        record.type = KERNEL_RECORD, record.id = signature ? id_of(&kernels, signature) : 0;
        record.device = kernel->device, record.correlation = kernel->correlation;
        latest_kernel_ns = record.end_ns - record.start_ns;
    } else {
        record.type = kind == MEMSET ? MEMSET_RECORD : COPY_RECORD;
        record.id = kind == MEMSET ? 0 : memory->direction;
        record.device = memory->device;
        record.correlation = kind == PEER_COPY ? memory->peer_correlation : memory->correlation;
    }
    add_record(&activity_batch, record);
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t bytes, size_t used)
{
    size_t dropped = 0;
    void *activity = NULL;
    while (is_recording && used && !cuptiActivityGetNextRecord(buffer, used, &activity))
        take_activity(activity);
    if (!cuptiActivityGetNumDroppedRecords(context, stream, &dropped) && dropped && is_recording)
        say("dropped %zu", dropped);
    free(buffer);
}

static int set_up_timeline(void)
{
    uint64_t cupti_ns = 0;
    int status = cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
    status = status ?: cuptiGetTimestamp(&cupti_ns);
    cupti_ahead_ns = cupti_ns - now_ns();
    int kinds[] = {CONCURRENT_KERNEL, COPY, MEMSET, PEER_COPY};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        status = status ?: cuptiActivityEnable(kinds[i]);
    return status;
}

static void flush_timeline(uint32_t flags)
{
    cuptiActivityFlushAll(flags);
    write_records(&range_batch), write_records(&activity_batch);
}

// Begins to time the next kernel of a GPU that is at rest, and returns the time.
static uint64_t start_timing(void)
{
    flush_timeline(FORCED);
    latest_kernel_ns = 0;
    return now_ns();
}

// Returns the duration of that kernel, which has ended. The host's clock, which can read tens of
// microseconds more, serves only if CUPTI has no record.
static uint64_t timed_ns(uint64_t start_ns)
{
    uint64_t by_host_ns = now_ns() - start_ns;
    flush_timeline(FORCED);
    return latest_kernel_ns ?: by_host_ns;
}
