// Replays: one launch, repeated at half duty between a checkpoint and its restore.

enum { BURST_NS = 2000000, REST_INTERVAL_S = 4, MOST_TRIES = 300, SPARED_DEVICE_MB = 64 };
enum { LAUNCHING_NS = 5000 };  // what the host needs for a launch, however short its kernel is
// A memset of at most this size just before a kernel is taken to reset its work counter, as in
// cuBLAS and cuDNN, and is repeated with it.
enum { LARGEST_RESET_BYTES = 64 << 10 };

struct wish {  // a kind of launch that wattsweep wants replayed
    char *signature;
    uint64_t launches_before, least_ns, most_ns, length_ns;
    atomic_ulong launches, tries;
    atomic_int is_settled;
};
struct launch {  // a kernel with its arguments, and how to launch it again
    const char *symbol;
    void *function, **parameters, **extra;
    int (*again)(const void *how);
    const void *how;
};
struct bursts { uint64_t start_ns, end_ns, launches, busy_ns; int status; };

static struct wish *wishes;
static atomic_int wish_count;
static char wanted_address[32];
static unsigned long lead_ns, rest_ns;  // a replay's lead-in comes before its measured length

static int lock_file;
static atomic_int captures;             // of streams, during which nothing may wait for the GPU
static __thread int is_inside_library;  // so its own calls of the driver are ignored
// Every call of the driver holds this for reading, so that a replay can stop all other threads.
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void read_wishes(void)
{
    FILE *file = fdopen(open_shared("wanted", 0, O_RDONLY), "r");
    int count = 0, known = 0;
    if (!file)
        return;
    if (fscanf(file, "%31s %lu %lu %d", wanted_address, &lead_ns, &rest_ns, &count) == 4)
        wishes = calloc(count, sizeof *wishes);
    for (struct wish *wish = wishes; wishes && known < count; wish++, known++)
        if (fscanf(file, "%lu %lu %lu %lu %m[^\n]", &wish->launches_before, &wish->least_ns,
                   &wish->most_ns, &wish->length_ns, &wish->signature) != 5)
            break;
    fclose(file);
    lock_file = open_shared("lock", 0, O_RDONLY | O_CREAT);
    wish_count = known;
}

// Returns whether a wish for this signature is open and due, after counting `launches` of it.
static int is_due(const char *signature, int launches)
{
    int found = 0;
    for (struct wish *wish = wishes; wish < wishes + wish_count; wish++) {
        if (wish->is_settled || strcmp(wish->signature, signature))
            continue;
        if ((wish->launches += launches) <= wish->launches_before)
            continue;
        wish->is_settled = wish->tries >= MOST_TRIES || exists("settled.%d", wish - wishes);
        found |= !wish->is_settled;
    }
    return found;
}

// Takes the wish that a launch of this duration meets, and returns its index, or else -1.
// Duration 0 meets any. No other process can take it afterwards.
static int take_wish(const char *signature, uint64_t duration_ns)
{
    for (struct wish *wish = wishes; wish < wishes + wish_count; wish++) {
        if (wish->is_settled || strcmp(wish->signature, signature))
            continue;
        wish->tries++;
        if (duration_ns && (duration_ns < wish->least_ns || duration_ns >= wish->most_ns))
            continue;
        wish->is_settled = 1;
        int claim = open_shared("settled.%d", wish - wishes, O_WRONLY | O_CREAT | O_EXCL);
        if (claim >= 0 && !close(claim))
            return wish - wishes;
    }
    return -1;
}

static void refuse_wishes(const char *signature, const char *why)
{
    for (int index; (index = take_wish(signature, 0)) >= 0;)
        say("refused %d %s", index, why);
}

static int is_on_wanted_gpu(void)
{
    char address[32];
    int device;
    return !cuCtxGetDevice(&device) && !cuDeviceGetPCIBusId(address, sizeof address, device) &&
           !strcasecmp(address, wanted_address);
}

// Returns whether any aligned word of these bytes points to host, managed or another GPU's memory.
static int points_elsewhere(const char *bytes, size_t count)
{
    int attributes[] = {MEMORY_TYPE, IS_MANAGED, DEVICE_ORDINAL}, own = 0;
    cuCtxGetDevice(&own);
    for (size_t i = 0; i + sizeof(uint64_t) <= count; i += sizeof(uint64_t)) {
        int type = 0, is_managed = 0, device = own;
        void *answers[] = {&type, &is_managed, &device};
        uint64_t word;
        memcpy(&word, bytes + i, sizeof word);
        if (word && !cuPointerGetAttributes(3, attributes, answers, word) && type &&
            (type == HOST_MEMORY || is_managed || device != own))
            return 1;
    }
    return 0;
}

// Returns why a launch must not be repeated, or NULL if it may be.
static const char *why_unsafe(const struct launch *launch)
{
    if (strcasestr(launch->symbol, "nccl") || strcasestr(launch->symbol, "nvshmem"))
        return "not_restorable";
    // CUB's radix sort takes its tiles from a counter that was reset long before, and would write
    // past its arrays.
    if (strstr(launch->symbol, "Onesweep"))
        return "unsupported";
    if (launch->extra) {  // pairs of a key and a value: 1 is the arguments, and 2 their size
        void *values[3] = {0};
        for (void **pair = launch->extra; *pair; pair += 2)
            values[(uintptr_t)*pair < 3 ? (uintptr_t)*pair : 0] = pair[1];
        if (!values[1] || !values[2])
            return "unsupported";
        return points_elsewhere(values[1], *(size_t *)values[2]) ? "not_restorable" : NULL;
    }
    size_t offset, bytes;
    __auto_type find_parameter = cuFuncGetParamInfo;
    if (find_parameter(launch->function, 0, &offset, &bytes))  // the runtime passes a CUkernel
        find_parameter = cuKernelGetParamInfo;
    for (size_t index = 0; launch->parameters; index++) {
        int status = find_parameter(launch->function, index, &offset, &bytes);
        if (status)
            return status == INVALID_VALUE ? NULL : "unsupported";
        if (points_elsewhere(launch->parameters[index], bytes))
            return "not_restorable";
    }
    return NULL;
}

// Stops the other threads and the other processes' replays, and waits for the GPU. The caller
// holds the gate for reading. Returns whether that has worked; `resume_program` then undoes it.
static int pause_program(void)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec++;
    if (captures || !is_on_wanted_gpu())
        return 0;
    pthread_rwlock_unlock(&gate);
    int is_alone = !pthread_rwlock_timedwrlock(&gate, &limit);
    if (is_alone && !captures) {
        while (flock(lock_file, LOCK_EX) && errno == EINTR) {}
        say("paused %lu", now_ns());
        cuCtxSynchronize();
        return 1;
    }
    if (is_alone)
        pthread_rwlock_unlock(&gate);
    pthread_rwlock_rdlock(&gate);
    return 0;
}

static void resume_program(void)
{
    say("resumed %lu", now_ns());
    flock(lock_file, LOCK_UN);
    pthread_rwlock_unlock(&gate);
    pthread_rwlock_rdlock(&gate);
}

// Leaves the GPU idle for a while, every few seconds, so that its idle power is known.
static void rest_if_due(void)
{
    static uint64_t due_ns;
    uint64_t start_ns = now_ns();
    if (start_ns >= due_ns) {
        sleep_ns(rest_ns);
        say("rest %lu %lu", start_ns, now_ns());
        due_ns = now_ns() + REST_INTERVAL_S * 1000000000ULL;
    }
}

// Saves a checkpoint, and returns NULL or why it could not. CUPTI keeps its records in the GPU's
// memory too, so a save or a restore first takes them out.
static const char *save(struct checkpoint *checkpoint)
{
    if (!watch_host_memory())
        return unwatch_host_memory(), say("host_writes"), "host_writes";
    flush_timeline(FORCED);
    *checkpoint = (struct checkpoint){sizeof *checkpoint, NULL, SPARED_DEVICE_MB};
    cuCtxGetCurrent(&checkpoint->context);  // NULL fails, although CUPTI's header allows it
    int status = cuptiCheckpointSave(checkpoint);
    if (!status)
        return NULL;
    return unwatch_host_memory(), say("no_checkpoint %s", cupti_error(status)), "no_checkpoint";
}

static void discard(struct checkpoint *checkpoint)
{
    cuptiCheckpointFree(checkpoint);
    unwatch_host_memory();
}

// Restores a checkpoint. If that fails, the program's data are corrupt, so it must not go on.
static void restore(struct checkpoint *checkpoint)
{
    flush_timeline(FORCED);
    keep_host_writes();
    int status = cuptiCheckpointRestore(checkpoint);
    if (status) {
        say("spoilt %s", cupti_error(status));
        raise(SIGKILL);
    }
    put_host_writes_back();
}

// Makes bursts of launches, each followed by as long a pause, for at least `duration_ns`.
static struct bursts run_bursts(const struct launch *launch, uint64_t launch_ns,
                                uint64_t duration_ns)
{
    struct bursts made = {.start_ns = now_ns()};
    uint64_t in_burst = 1 + BURST_NS / (launch_ns > LAUNCHING_NS ? launch_ns : LAUNCHING_NS);
    for (made.end_ns = made.start_ns; made.end_ns < made.start_ns + duration_ns;) {
        for (uint64_t i = 0; i < in_burst && !made.status; i++, made.launches++)
            made.status = launch->again(launch->how);
        if ((made.status = made.status ?: cuCtxSynchronize()))
            break;
        uint64_t burst_ns = now_ns() - made.end_ns;
        sleep_ns(burst_ns);
        made.busy_ns += burst_ns, made.end_ns = now_ns();
    }
    return made;
}

static void replay(int wish, const struct launch *launch, uint64_t launch_ns)
{
    say("replaying %d %lu", wish, now_ns());
    keep_host_writes();
    struct bursts made = {.status = launch->again(launch->how) ?: cuCtxSynchronize()};
    if (has_gpu_written())  // through a pointer that is not among its arguments
        return say("refused %d not_restorable", wish);
    if (!made.status)
        made = run_bursts(launch, launch_ns, lead_ns);
    if (!made.status)
        made = run_bursts(launch, launch_ns, wishes[wish].length_ns);
    if (made.status)
        say("refused %d failed", wish);
    else
        say("replayed %d %lu %lu %lu %lu", wish, made.start_ns, made.end_ns, made.launches,
            made.busy_ns);
}
