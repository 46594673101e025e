// Host memory that the GPU can reach: pinned, registered and managed. CUPTI's restore puts that
// back too, and would undo what the program's other threads have written there since the save.
// So a checkpoint waits until such writing has ended, and keeps what is still written after it.

enum { BLOCK_BYTES = 64 << 10, LONGEST_WAIT_NS = 2000000000 };
enum { FIRST_QUIET_NS = 350000000, QUIET_NS = 20000000 };  // without a write, before a save

struct allocation { struct allocation *next; char *start; size_t bytes; };
struct block { char *start, *kept; size_t bytes; uint64_t hash; };  // `kept` is a thread's writing

static pthread_mutex_t allocations_lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation *allocations;
static struct block *blocks;  // of the allocations, while there is a checkpoint
static size_t block_count;
static int has_free_writer;  // a thread that writes although the program is paused

static int allocates_host_memory(const char *function)
{
    return starts_with(function, "cuMemHostAlloc") || starts_with(function, "cuMemAllocHost") ||
           starts_with(function, "cuMemAllocManaged") || starts_with(function, "cuMemHostRegister");
}

static int frees_memory(const char *function)
{
    return starts_with(function, "cuMemFree") || starts_with(function, "cuMemHostUnregister");
}

static void note_allocation(const struct call *call)
{
    const struct allocating_call *given = call->arguments;
    struct allocation *added = malloc(sizeof *added);
    int is_registered = starts_with(call->function, "cuMemHostRegister");
    char *start = is_registered ? given->address : *(void **)given->address;
    pthread_mutex_lock(&allocations_lock);
    if (added)
        *added = (struct allocation){allocations, start, given->bytes}, allocations = added;
    pthread_mutex_unlock(&allocations_lock);
}

static int is_known_to_cuda(const void *address)
{
    int attribute = MEMORY_TYPE, type = 0;
    void *answer = &type;
    return !cuPointerGetAttributes(1, &attribute, &answer, (uint64_t)address) && type;
}

// Forgets the allocation at `start` or, given NULL, those that have ended with a context.
static void forget_allocations(const void *start)
{
    pthread_mutex_lock(&allocations_lock);
    for (struct allocation **link = &allocations, *one; (one = *link);)
        if (start ? one->start == start : !is_known_to_cuda(one->start))
            *link = one->next, free(one);
        else
            link = &one->next;
    pthread_mutex_unlock(&allocations_lock);
}

static uint64_t hash_of(const char *bytes, size_t count)
{
    uint64_t hash = 0, word;
    for (size_t i = 0; i < count; i += sizeof word) {
        if (count - i >= sizeof word)
            memcpy(&word, bytes + i, sizeof word);
        else
            word = 0, memcpy(&word, bytes + i, count - i);
        hash = ((hash << 29 | hash >> 35) ^ word) * 0x9e3779b97f4a7c15;
    }
    return hash;
}

// Returns whether any block has changed since the last look. With `keeps`, the change is taken for
// a thread's, and will outlast a restore.
static int has_changed(int keeps)
{
    int found = 0;
    for (struct block *block = blocks; block < blocks + block_count; block++) {
        uint64_t hash = hash_of(block->start, block->bytes);
        if (hash == block->hash)
            continue;
        if (keeps && (block->kept = block->kept ?: malloc(block->bytes)))
            hash = hash_of(memcpy(block->kept, block->start, block->bytes), block->bytes);
        block->hash = hash, found = 1;
    }
    return found;
}

// Waits until nothing has been written for `quiet_ns`, and returns whether that has happened.
static int wait_for_quiet(uint64_t quiet_ns, int keeps)
{
    for (uint64_t end_ns = now_ns() + LONGEST_WAIT_NS; block_count;) {
        sleep_ns(quiet_ns);
        if (!has_changed(keeps))
            break;
        if (now_ns() > end_ns)
            return 0;
    }
    return 1;
}

// Registered memory may have been freed without being unregistered.
static int is_mapped(const struct allocation *allocation)
{
    size_t offset = (uintptr_t)allocation->start % sysconf(_SC_PAGESIZE);
    return !msync(allocation->start - offset, allocation->bytes + offset, MS_ASYNC) ||
           errno != ENOMEM;
}

static void unwatch_host_memory(void)
{
    while (block_count)
        free(blocks[--block_count].kept);
    free(blocks), blocks = NULL;
}

// Begins to watch the memory of a paused program, and returns whether a checkpoint may be saved.
static int watch_host_memory(void)
{
    static int has_been_quiet;
    if (has_free_writer)
        return 0;
    pthread_mutex_lock(&allocations_lock);
    size_t most = 1;
    for (struct allocation *one = allocations; one; one = one->next)
        most += one->bytes / BLOCK_BYTES + 1;
    blocks = calloc(most, sizeof *blocks);
    for (struct allocation *one = allocations; one && blocks; one = one->next)
        for (size_t at = 0, end = is_mapped(one) ? one->bytes : 0; at < end; at += BLOCK_BYTES) {
            size_t bytes = one->bytes - at < BLOCK_BYTES ? one->bytes - at : BLOCK_BYTES;
            blocks[block_count++] = (struct block){one->start + at, NULL, bytes};
        }
    pthread_mutex_unlock(&allocations_lock);
    has_changed(0);
    has_free_writer = !blocks || !wait_for_quiet(has_been_quiet ? QUIET_NS : FIRST_QUIET_NS, 0);
    has_been_quiet |= block_count > 0;
    return !has_free_writer;
}

// Keeps what threads have written since the last look. A thread that has done so could also write
// during a restore, where nothing can keep it, so no further checkpoint is saved.
static void keep_host_writes(void)
{
    if (has_changed(1))
        has_free_writer = 1, wait_for_quiet(QUIET_NS, 1);
}

// Returns whether the GPU's work since the last look has written there, which a restore undoes.
static int has_gpu_written(void) { return has_changed(0); }

static void put_host_writes_back(void)
{
    for (struct block *block = blocks; block < blocks + block_count; block++)
        if (block->kept)
            memcpy(block->start, block->kept, block->bytes);
}
