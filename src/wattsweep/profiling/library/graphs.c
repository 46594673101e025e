// Replaying the kernels of a CUDA graph. An executable graph cannot be inspected, so a copy is kept
// of the graph that it came from. Before the program launches it, the nodes up to a wanted one are
// run, so that this finds its real data, and then it is repeated as a graph of its own.

struct node { void *handle; char *signature; struct launch launch; };
struct graph {
    struct graph *next;
    void *executable, *copy;
    size_t count;
    struct node *nodes;  // in the order of their creation, in which captured ones can run
    int is_usable;       // its copy is up to date, and has only kernels, copies and memsets
};

static struct graph *graphs;
static pthread_mutex_t graphs_lock = PTHREAD_MUTEX_INITIALIZER;

// Fills a node in from its handle, and returns whether it is of a type that can be run again.
static int describe_node(struct node *node)
{
    struct kernel_node kernel = {0};
    const char *symbol = NULL;
    int type;
    if (cuGraphNodeGetType(node->handle, &type))
        return 0;
    if (type != KERNEL_NODE)
        return type == COPY_NODE || type == MEMSET_NODE || type == EMPTY_NODE;
    if (cuGraphKernelNodeGetParams_v2(node->handle, &kernel))
        return 0;
    void *function = kernel.function ?: kernel.kernel;
    if (cuFuncGetName(&symbol, function) && cuKernelGetName(&symbol, kernel.kernel ?: function))
        return 0;
    if (!(node->signature = signature_of(symbol, kernel.shape)))
        return 0;
    node->launch = (struct launch){node->signature, function, kernel.parameters, kernel.extra};
    return 1;
}

static void keep_graph(void *executable, void *original)
{
    struct graph *graph = calloc(1, sizeof *graph);
    size_t count = 0;
    if (!graph || cuGraphGetNodes(original, NULL, &count))
        return free(graph);
    if (cuGraphClone(&graph->copy, original))  // which fails if a node allocates memory
        graph->copy = NULL;
    void **handles = calloc(count, sizeof *handles);
    graph->nodes = calloc(count, sizeof *graph->nodes);
    graph->is_usable = handles && graph->nodes && !cuGraphGetNodes(original, handles, &count);
    graph->count = graph->is_usable ? count : 0;
    for (size_t i = 0; i < graph->count; i++) {
        struct node *node = &graph->nodes[i];
        node->handle = handles[i];
        int is_copied =
            graph->copy && !cuGraphNodeFindInClone(&node->handle, handles[i], graph->copy);
        graph->is_usable &= describe_node(node) && is_copied;
    }
    free(handles);
    pthread_mutex_lock(&graphs_lock);
    graph->executable = executable, graph->next = graphs, graphs = graph;
    pthread_mutex_unlock(&graphs_lock);
}

// Returns what is kept of an executable graph, or NULL. With `is_gone`, it is kept no longer.
static struct graph *find_graph(void *executable, int is_gone)
{
    pthread_mutex_lock(&graphs_lock);
    struct graph **link = &graphs;
    while (*link && (*link)->executable != executable)
        link = &(*link)->next;
    struct graph *graph = *link;
    if (graph && is_gone)
        *link = graph->next;
    pthread_mutex_unlock(&graphs_lock);
    return graph;
}

// Follows a successful call that makes, changes or destroys an executable graph.
static void follow_graph_call(const struct call *call)
{
    if (starts_with(call->function, "cuGraphInstantiate")) {
        const struct instantiation *made = call->arguments;
        return keep_graph(*made->executable, made->graph);
    }
    int is_gone = is_call_of(call, "cuGraphExecDestroy");
    struct graph *graph = find_graph(*(void *const *)call->arguments, is_gone);
    if (graph && is_gone) {
        if (graph->copy)
            cuGraphDestroy(graph->copy);
        for (size_t i = 0; i < graph->count; i++)
            free(graph->nodes[i].signature);
        free(graph->nodes), free(graph);
    } else if (graph && !strstr(call->function, "Get")) {
        graph->is_usable = 0;
    }
}

// Returns an executable graph of the nodes from `first` to before `end`, or NULL.
static void *part_of(const struct graph *graph, size_t first, size_t end)
{
    void *part, *node, *executable = NULL;
    if (cuGraphClone(&part, graph->copy))
        return NULL;
    int status = 0;
    for (size_t i = 0; i < graph->count && !status; i++)
        if (i < first || i >= end)
            status = cuGraphNodeFindInClone(&node, graph->nodes[i].handle, part)
                         ?: cuGraphDestroyNode(node);
    status = status ?: cuGraphInstantiateWithFlags(&executable, part, 0);
    cuGraphDestroy(part);
    return status ? NULL : executable;
}

static int launch_graph(const void *executable) { return cuGraphLaunch((void *)executable, NULL); }

static int run_part(const struct graph *graph, size_t first, size_t end)
{
    void *part = first < end ? part_of(graph, first, end) : NULL;
    keep_host_writes();
    int has_run = part && !launch_graph(part) && !cuCtxSynchronize();
    has_gpu_written();  // as a copy to the host does
    if (part)
        cuGraphExecDestroy(part);
    return has_run || first == end;
}

static int is_reset(const struct node *node)
{
    struct memset_node given;
    int type;
    return !cuGraphNodeGetType(node->handle, &type) && type == MEMSET_NODE &&
           !cuGraphMemsetNodeGetParams(node->handle, &given) &&
           given.bytes * given.width * given.height <= LARGEST_RESET_BYTES;
}

// Runs one node, and replays it if a wish is met. Returns whether the data are still the program's.
static int try_node(const struct graph *graph, size_t index)
{
    struct node *node = &graph->nodes[index];
    size_t first = index - (index && is_reset(node - 1));
    struct launch launch = {.again = launch_graph, .how = part_of(graph, first, index + 1)};
    // A graph's first launch would upload it, and so take longer than its kernel.
    int is_ready = launch.how && !cuGraphUpload((void *)launch.how, NULL) && !cuCtxSynchronize();
    keep_host_writes();
    uint64_t start_ns = start_timing();
    int has_run = is_ready && !launch_graph(launch.how) && !cuCtxSynchronize();
    uint64_t launch_ns = timed_ns(start_ns);
    if (has_gpu_written())
        refuse_wishes(node->signature, "not_restorable");
    int wish = has_run ? take_wish(node->signature, launch_ns) : -1;
    if (!has_run)
        refuse_wishes(node->signature, "unsupported");
    if (wish >= 0)
        rest_if_due(), replay(wish, &launch, launch_ns);
    if (launch.how)
        cuGraphExecDestroy((void *)launch.how);
    return has_run && wish < 0;
}

static void refuse_nodes(const struct graph *graph, size_t first, const char *why)
{
    for (size_t i = first; i < graph->count; i++)
        if (graph->nodes[i].signature && is_due(graph->nodes[i].signature, 0))
            refuse_wishes(graph->nodes[i].signature, why);
}

static void replay_nodes(const struct graph *graph, struct checkpoint *checkpoint)
{
    const char *why = NULL;
    int is_restored = 1;
    size_t next = 0, i = 0;  // the nodes before `next` have run since the checkpoint
    for (; i < graph->count; i++) {
        const struct node *node = &graph->nodes[i];
        if (node->signature && (why = why_unsafe(&node->launch)))  // nor can those after it run
            break;
        if (!node->signature || !is_due(node->signature, 0))
            continue;
        if (has_free_writer) {
            say("host_writes"), why = "host_writes";
            break;
        }
        is_restored = 0;
        if (!run_part(graph, next, i)) {
            why = "unsupported";
            break;
        }
        if ((is_restored = !(next = try_node(graph, i) ? i + 1 : 0)))
            restore(checkpoint), has_gpu_written();
    }
    if (why)
        refuse_nodes(graph, i, why);
    if (!is_restored)
        restore(checkpoint);
}

static void before_graph_launch(void *executable)
{
    const struct graph *graph = find_graph(executable, 0);
    int has_due = 0;
    for (size_t i = 0; graph && i < graph->count; i++)
        has_due |= graph->nodes[i].signature && is_due(graph->nodes[i].signature, 1);
    if (!has_due || !pause_program())
        return;
    struct checkpoint checkpoint;
    const char *why = graph->is_usable ? save(&checkpoint) : "unsupported";
    if (why)
        refuse_nodes(graph, 0, why);
    else
        replay_nodes(graph, &checkpoint), discard(&checkpoint);
    resume_program();
}
