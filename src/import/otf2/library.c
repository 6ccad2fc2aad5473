#include "import/otf2/library.h"

static char complaint[512];

static OTF2_ErrorCode keep_complaint(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const char *file,
                                     G_GNUC_UNUSED uint64_t line, G_GNUC_UNUSED const char *function,
                                     OTF2_ErrorCode code, const char *format, va_list args) {
    if (*complaint || code <= OTF2_SUCCESS)
        return code;
    g_autofree char *detail = g_strdup_vprintf(format ?: "", args);
    g_snprintf(complaint, sizeof complaint, "%s (%s)", OTF2_Error_GetDescription(code), detail);
    return code;
}

void otf2_listen(void) {
    *complaint = 0;
    OTF2_Error_RegisterCallback(keep_complaint, NULL);
}

void otf2_complain(const char *why) {
    if (!*complaint)
        g_strlcpy(complaint, why, sizeof complaint);
}

const char *otf2_complaint(void) {
    return *complaint ? complaint : NULL;
}

/* The usual operation of each kind comes first. */
static const struct {
    const char *name;
    OTF2_CollectiveOp operation;
    StartKind kind;
} collectives[] = {
#define X(NAME, KIND) \
    { #NAME, OTF2_COLLECTIVE_OP_##NAME, START_##KIND }
    X(BARRIER, BARRIER),
    X(ALLTOALL, ALL_TO_ALL),
    X(ALLTOALLV, ALL_TO_ALL),
    X(ALLTOALLW, ALL_TO_ALL),
    X(ALLGATHER, ALL_TO_ALL),
    X(ALLGATHERV, ALL_TO_ALL),
    X(ALLREDUCE, ALL_TO_ALL),
    X(REDUCE_SCATTER, ALL_TO_ALL),
    X(REDUCE_SCATTER_BLOCK, ALL_TO_ALL),
    X(BCAST, ONE_TO_ALL),
    X(SCATTER, ONE_TO_ALL),
    X(SCATTERV, ONE_TO_ALL),
    X(GATHER, ALL_TO_ONE),
    X(GATHERV, ALL_TO_ONE),
    X(REDUCE, ALL_TO_ONE),
    X(SCAN, PREFIX),
    X(EXSCAN, PREFIX),
    X(CREATE_HANDLE, SETUP),
#undef X
    {"FINALIZE", OTF2_COLLECTIVE_OP_DESTROY_HANDLE, START_SETUP}};

StartKind otf2_collective_kind(OTF2_CollectiveOp operation) {
    for (size_t i = 0; i < G_N_ELEMENTS(collectives); i++) {
        if (collectives[i].operation == operation)
            return collectives[i].kind;
    }
    return START_SETUP;
}

OTF2_CollectiveOp otf2_collective_of(const char *function, StartKind kind) {
    const char *name = function + (g_str_has_prefix(function, "MPI_") ? strlen("MPI_") : 0);
    name += *name == 'I';
    OTF2_CollectiveOp usual = OTF2_COLLECTIVE_OP_ALLTOALL;
    for (size_t i = G_N_ELEMENTS(collectives); i-- > 0;) {
        if (g_ascii_strcasecmp(name, collectives[i].name) == 0)
            return collectives[i].operation;
        usual = collectives[i].kind == kind ? collectives[i].operation : usual;
    }
    return usual;
}
