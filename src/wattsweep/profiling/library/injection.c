// The entry point that CUDA's driver calls, the callback on its calls, and the thread that follows
// what wattsweep asks for.

enum { POLL_NS = 100000000, MOST_CALLBACKS = 4096 };

static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static void *subscriber;
static int may_replay, is_exiting, has_named_gpus, has_said_over;
static atomic_int is_window_open = 1, is_replaying;
static __thread int gated_calls;  // those of this thread that are under way, and hold the gate

static int gives_work(const char *function)
{
    return starts_with(function, "cuLaunch") || starts_with(function, "cuGraphLaunch") ||
           starts_with(function, "cuMemcpy") || starts_with(function, "cuMemset");
}

static int changes_executable_graph(const char *function)
{
    return starts_with(function, "cuGraphInstantiate") || starts_with(function, "cuGraphExec") ||
           starts_with(function, "cuGraphNodeSetEnabled");
}

static int begins_capture(const char *function)
{
    return starts_with(function, "cuStreamBeginCapture");
}

static int ends_capture(const char *function)
{
    return starts_with(function, "cuStreamEndCapture");
}

static int ends_context(const char *function)
{
    return starts_with(function, "cuCtxDestroy") ||
           starts_with(function, "cuDevicePrimaryCtxReset");
}

static int releases_context(const char *function)  // which ends it, if it has no other user
{
    return starts_with(function, "cuDevicePrimaryCtxRelease");
}

static void enter_call(const struct call *call)
{
    struct launch launch;
    struct shape shape;
    if (is_window_open && current_range() && gives_work(call->function))
        add_record(&range_batch,
                   (struct record){0, 0, RANGE_RECORD, current_range(), 0, call->correlation});
    if (gated_calls) {
        gated_calls++;
    } else if (is_replaying) {
        pthread_rwlock_rdlock(&gate), gated_calls = 1;
        if (is_launch(call, &launch, &shape))
            before_launch(&launch, shape);
        else if (is_call_of(call, "cuGraphLaunch"))
            before_graph_launch(*(void *const *)call->arguments);
        else if (starts_with(call->function, "cuMemset") && !captures)
            follow_memset(call);
    }
    if (may_replay && frees_memory(call->function) && *(void *const *)call->arguments)
        forget_allocations(*(void *const *)call->arguments);
    if (ends_context(call->function))  // whose records would be lost with it
        flush_timeline(0);
}

static void leave_call(const struct call *call)
{
    struct launch launch;
    struct shape shape;
    int has_worked = !*call->status;
    if (may_replay && has_worked && changes_executable_graph(call->function))
        follow_graph_call(call);
    if (may_replay && has_worked && allocates_host_memory(call->function))
        note_allocation(call);
    if (may_replay && (ends_context(call->function) || releases_context(call->function)))
        forget_allocations(NULL);
    captures += has_worked && begins_capture(call->function);
    captures -= captures && ends_capture(call->function);
    if (gated_calls && !--gated_calls) {
        if (timed_signature)
            after_timed_launch(has_worked && is_launch(call, &launch, &shape) ? &launch : NULL);
        int is_other_work = gives_work(call->function) && !starts_with(call->function, "cuMemset");
        if (is_other_work || frees_memory(call->function))
            reset.count = 0;
        pthread_rwlock_unlock(&gate);
    }
}

static void on_call(void *unused, int domain, uint32_t id, const struct call *call)
{
    if (is_inside_library || is_forked)
        return;
    int own_errno = errno;
    is_inside_library = 1;
    (call->site == AT_EXIT ? leave_call : enter_call)(call);
    is_inside_library = 0;
    errno = own_errno;
}

// Enables the callbacks that are needed now, since each slows the program a little. None is
// disabled again, so that a call that has taken the gate also gives it back.
static void enable_callbacks(void)
{
    for (uint32_t id = 1; subscriber && id < MOST_CALLBACKS; id++) {
        const char *name = NULL;
        if (cuptiGetCallbackName(DRIVER_DOMAIN, id, &name) || !name)
            continue;
        int is_followed = changes_executable_graph(name) || begins_capture(name) ||
                          ends_capture(name) || allocates_host_memory(name) ||
                          frees_memory(name) || releases_context(name);
        if (is_replaying || ends_context(name) || (may_replay && is_followed) ||
            (has_ranges && gives_work(name)))
            cuptiEnableCallback(1, subscriber, DRIVER_DOMAIN, id);
    }
}

static void choose_callbacks(void)
{
    pthread_mutex_lock(&state_lock);
    enable_callbacks();
    pthread_mutex_unlock(&state_lock);
}

static void name_gpus(void)
{
    char address[32];
    int count = 0;
    if (has_named_gpus || cuDeviceGetCount(&count))  // which fails until cuInit has returned
        return;
    for (int device = 0; device < count; device++)
        if (!cuDeviceGetPCIBusId(address, sizeof address, device))
            say("gpu %d %s", device, address);
    has_named_gpus = 1;
}

// Records and replays as the files in wattsweep's folder ask.
static void follow_wishes(void)
{
    int is_wanted = may_replay && exists("wanted", 0);
    is_window_open = !exists("over", 0);
    if (!is_window_open && !has_said_over++)
        flush_timeline(FORCED), say("over");
    is_recording = is_window_open || is_wanted;
    int is_news = is_wanted && !wishes;
    if (is_news)
        read_wishes();
    is_replaying = is_wanted;
    if (is_news)
        enable_callbacks();
}

static void *keep_up(void *unused)
{
    is_inside_library = 1;
    for (int is_alive = 1; is_alive;) {
        sleep_ns(has_named_gpus ? POLL_NS : POLL_NS / 10);
        pthread_mutex_lock(&state_lock);
        if ((is_alive = !is_exiting)) {
            name_gpus(), follow_wishes();
            // A replay flushes for itself, and must not meet a flush in its checkpoint.
            if (is_recording && !pthread_rwlock_tryrdlock(&gate))
                flush_timeline(0), pthread_rwlock_unlock(&gate);
        }
        pthread_mutex_unlock(&state_lock);
    }
    return NULL;
}

static void finish(void)
{
    if (is_forked)
        return;
    pthread_mutex_lock(&state_lock);
    is_exiting = is_inside_library = 1, is_replaying = 0;
    name_gpus(), flush_timeline(FORCED);
    pthread_mutex_unlock(&state_lock);
}

static int start(void)
{
    int status = cuptiSubscribe(&subscriber, on_call, NULL) ?: set_up_timeline();
    if (status)
        return subscriber = NULL, status;
    follow_wishes();
    enable_callbacks();
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);  // so that the program's signals stay its own
    if (!pthread_create(&thread, NULL, keep_up, NULL))
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    atexit(finish);
    return 0;
}

int InitializeInjection(void)
{
    static atomic_int has_begun;
    if (atomic_exchange(&has_begun, 1) || is_forked)
        return 1;
    open_output();
    if (!load_vendor(getenv("WATTSWEEP_CUPTI") ?: "")) {
        say("no_cupti %s", dlerror() ?: "it lacks a function");
        return 1;
    }
    if (!can_replay)
        say("cannot_replay");
    may_replay = can_replay && exists("may_replay", 0);
    pthread_mutex_lock(&state_lock);
    int status = start();
    pthread_mutex_unlock(&state_lock);
    if (status)
        say("no_cupti %s", cupti_error(status));
    return 1;
}
