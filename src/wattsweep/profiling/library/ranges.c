// NVTX's pushed ranges. NVTX loads this library by itself, and calls it in place of a profiler.

enum { MOST_RANGES = 1 << 16, DEEPEST = 256 };
enum { CALLBACK_TABLES = 1, CORE = 1, CORE2 = 5, ASCII = 1, REGISTERED = 3 };
enum { PUSH_EVENT = 8, PUSH_TEXT = 9, POP = 11 };                             // in CORE
enum { DOMAIN_PUSH = 4, DOMAIN_POP = 5, REGISTER_TEXT = 10, NEW_DOMAIN = 12 };  // in CORE2

struct event { uint32_t unread[8]; int32_t message_type; const char *message; };
struct callback_tables { size_t size; int (*table_of)(int, void ****, unsigned *); };

static struct names ranges = {"range", MOST_RANGES, PTHREAD_MUTEX_INITIALIZER};
static atomic_int has_ranges;
static __thread uint32_t nesting[DEEPEST];
static __thread int depth;
static atomic_uint main_threads_range;

static void choose_callbacks(void);

// PyTorch runs a backward pass in threads of its own, while the main thread waits for it.
enum role { UNKNOWN_THREAD, MAIN_THREAD, BACKWARD_THREAD, OTHER_THREAD };

static enum role own_role(void)
{
    static __thread enum role role;
    char name[16] = "";
    if (role)
        return role;
    if (syscall(SYS_gettid) == getpid())
        return role = MAIN_THREAD;
    pthread_getname_np(pthread_self(), name, sizeof name);
    return role = starts_with(name, "pt_autograd") ? BACKWARD_THREAD : OTHER_THREAD;
}

// Returns the number of the nesting of ranges that this thread works in, or 0 outside any.
static uint32_t current_range(void)
{
    if (depth)
        return nesting[(depth < DEEPEST ? depth : DEEPEST) - 1];
    return own_role() == BACKWARD_THREAD ? main_threads_range : 0;
}

static void set_depth(int new_depth)
{
    depth = new_depth;
    if (own_role() == MAIN_THREAD)
        main_threads_range = current_range();
}

static int push_text(const char *name)
{
    char *text;
    uint32_t outer = current_range(), own = 0;
    if (name && !is_forked && asprintf(&text, "%u %s", outer, name) >= 0) {
        // PyTorch adds numbers to an operator's name that make each call unique.
        const char *additions[] = {", seq = ", ", op_id = ", ", sizes = "};
        for (size_t i = 0; i < sizeof additions / sizeof *additions; i++)
            *(strstr(text, additions[i]) ?: strchr(text, 0)) = 0;
        own = id_of(&ranges, text);
        if (!has_ranges && !atomic_exchange(&has_ranges, 1))
            choose_callbacks();
    }
    if (depth < DEEPEST)
        nesting[depth] = own ?: outer;
    return set_depth(depth + 1), depth - 1;
}

static int push_event(const struct event *event)
{
    int has_text = event && (event->message_type == ASCII || event->message_type == REGISTERED);
    return push_text(has_text ? event->message : NULL);
}

static int pop(void) { return depth ? (set_depth(depth - 1), depth) : -1; }
static int push_in_domain(void *domain, const struct event *event) { return push_event(event); }
static char *register_text(void *domain, const char *text) { return strdup(text); }

int InitializeInjectionNvtx2(const struct callback_tables *(*exported)(uint32_t))
{
    const struct callback_tables *tables = exported(CALLBACK_TABLES);
    void ***core, ***core2;
    unsigned size;
    if (!tables || !tables->table_of(CORE, &core, &size) || !tables->table_of(CORE2, &core2, &size))
        return 0;
    open_output();
    *core[PUSH_EVENT] = push_event, *core[PUSH_TEXT] = push_text, *core[POP] = pop;
    *core2[DOMAIN_PUSH] = push_in_domain, *core2[DOMAIN_POP] = pop;
    *core2[REGISTER_TEXT] = register_text, *core2[NEW_DOMAIN] = strdup;
    return 1;
}
