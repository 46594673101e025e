// Replaying a kernel that the program launches by itself. Its own launch is timed first, since
// one signature can stand for launches of very unlike work.

static __thread char *timed_signature;  // of the launch under way, for which the program is paused
static __thread uint64_t timed_since_ns;
static __thread struct memset_call reset;  // of bytes to zero, since this thread's last other work

static void follow_memset(const struct call *call)
{
    const struct memset_call *given = call->arguments;
    unsigned bits = 0;
    if (sscanf(call->function, "cuMemsetD%u", &bits) != 1 || bits < 8)  // D2D is of a matrix
        return;
    size_t bytes = given->count * (bits / 8);
    if (!(given->value << (32 - bits)) && bytes <= LARGEST_RESET_BYTES &&
        !points_elsewhere((const char *)&given->address, sizeof given->address))
        reset = (struct memset_call){given->address, 0, bytes};
}

static int launch_after_reset(const void *how)
{
    const struct launch *launch = how;
    int status = reset.count ? cuMemsetD8Async(reset.address, 0, reset.count, NULL) : 0;
    return status ?: launch->again(launch->how);
}

static int launch_plain(const void *how)
{
    const struct plain_launch *call = how;
    const unsigned *grid = call->shape.grid, *block = call->shape.block;
    return cuLaunchKernel(call->function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                          call->shared_bytes, NULL, call->parameters, call->extra);
}

static int launch_cooperative(const void *how)
{
    const struct plain_launch *call = how;
    const unsigned *grid = call->shape.grid, *block = call->shape.block;
    return cuLaunchCooperativeKernel(call->function, grid[0], grid[1], grid[2], block[0], block[1],
                                     block[2], call->shared_bytes, NULL, call->parameters);
}

static int launch_configured(const void *how)
{
    const struct configured_launch *call = how;
    struct launch_config config = *call->config;
    config.stream = NULL;
    return cuLaunchKernelEx(&config, call->function, call->parameters, call->extra);
}

static int is_call_of(const struct call *call, const char *function)
{
    const char *rest = call->function + strlen(function);
    return starts_with(call->function, function) && (!*rest || !strcmp(rest, "_ptsz"));
}

// Returns whether a call launches a kernel, and then also gives that launch and its shape.
static int is_launch(const struct call *call, struct launch *launch, struct shape *shape)
{
    const struct plain_launch *plain = call->arguments;
    const struct configured_launch *configured = call->arguments;
    if (is_call_of(call, "cuLaunchKernelEx") && configured->config) {
        *launch = (struct launch){call->symbol, configured->function, configured->parameters,
                                  configured->extra, launch_configured, configured};
        *shape = configured->config->shape;
    } else if (is_call_of(call, "cuLaunchKernel")) {
        *launch = (struct launch){call->symbol, plain->function, plain->parameters, plain->extra,
                                  launch_plain, plain};
        *shape = plain->shape;
    } else if (is_call_of(call, "cuLaunchCooperativeKernel")) {
        *launch = (struct launch){call->symbol, plain->function, plain->parameters, NULL,
                                  launch_cooperative, plain};
        *shape = plain->shape;
    } else {
        return 0;
    }
    return call->symbol != NULL;
}

static void before_launch(const struct launch *launch, struct shape shape)
{
    char *signature = signature_of(launch->symbol, shape);
    if (signature && is_due(signature, 1) && is_on_wanted_gpu()) {
        const char *why = why_unsafe(launch);
        if (why) {
            refuse_wishes(signature, why);
        } else if (pause_program()) {
            timed_signature = signature, timed_since_ns = start_timing();
            return;
        }
    }
    free(signature);
}

// `launch` is NULL if the program's own call has failed.
static void after_timed_launch(const struct launch *launch)
{
    int has_run = launch && !cuCtxSynchronize();
    uint64_t launch_ns = timed_ns(timed_since_ns);
    int wish = has_run ? take_wish(timed_signature, launch_ns) : -1;
    struct checkpoint checkpoint;
    if (wish >= 0) {
        rest_if_due();
        const char *why = save(&checkpoint);
        if (why) {
            say("refused %d %s", wish, why);
        } else {
            replay(wish, &(struct launch){.again = launch_after_reset, .how = launch}, launch_ns);
            restore(&checkpoint);
            discard(&checkpoint);
        }
    }
    free(timed_signature), timed_signature = NULL;
    resume_program();
}
