#include "interpose/mpi_helpers.h"

#include "interpose/helpers.h"
#include "interpose/mpi_library.h"
#include "probe/port/linux/recorder.h"
#include "wire/mpi.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#define OPS_ON_TASKS \
    (OP_BIT(OP_THREAD_CREATE) | OP_BIT(OP_JOIN) | OP_BIT(OP_SPAWN) | OP_BIT(OP_EXEC) | \
     OP_BIT(OP_WAIT_CHILD) | OP_BIT(OP_EXIT))

typedef struct LibraryStart {
    void *(*routine)(void *);
    void *argument;
} LibraryStart;

/* A name counts up to its first dot, as in mpiexec.hydra. */
static bool is_launcher(const char *name) {
    static const char launchers[][20] = {
        "mpirun", "mpiexec", "orterun", "orted",           "prterun",
        "prte",   "prted",   "srun",    "hydra_pmi_proxy", "hydra_bstrap_proxy"};
    for (size_t i = 0; name && i < sizeof launchers / sizeof *launchers; i++) {
        size_t length = 0;
        while (launchers[i][length] && launchers[i][length] == name[length])
            length++;
        if (!launchers[i][length] && (name[length] == 0 || name[length] == '.'))
            return true;
    }
    return false;
}

static bool launcher_hides(WireOp op) {
    static uint32_t marked_epoch;
    if (!is_launcher(program_invocation_short_name))
        return false;
    if (__atomic_exchange_n(&marked_epoch, weft_thread.epoch, __ATOMIC_RELAXED) != weft_thread.epoch)
        weft_control(CONTROL_RANK, NUMBERS((WireWord)RANK_LAUNCHER), NULL);
    return OP_BIT(op) & ~(OPS_MPI | OPS_ON_TASKS);
}

/* Functions that are not wrapped, such as MPI_Type_commit, take the library's locks too. */
static bool is_in_library(const void *caller) {
    struct dl_find_object found;
    if (!weft_mpi.active || _dl_find_object((void *)caller, &found) != 0)
        return false;
    const char *name = strrchr(found.dlfo_link_map->l_name, '/');
    return found.dlfo_link_map == weft_mpi.module || (name && strncmp(name, "/libopen-pal.", 13) == 0);
}

bool weft_mpi_hides(WireOp op, const void *caller) {
    return launcher_hides(op) || (OP_BIT(op) & ~(OPS_MPI | OPS_ON_TASKS) && is_in_library(caller));
}

static bool only_its_end(void) {
    return weft_thread.exit_rounds == PTHREAD_DESTRUCTOR_ITERATIONS - 1 && !weft_thread.ended;
}

static void *run_library_thread(void *shared) {
    if (weft_ready()) {
        weft_control(CONTROL_RANK, NUMBERS((WireWord)RANK_LIBRARY), NULL);
        weft_thread.interlude = only_its_end;
        weft_thread.gate = GATE_SLOW;
    }
    LibraryStart start = *(LibraryStart *)shared;
    free(shared);
    return start.routine(start.argument);
}

int weft_create_unrecorded_thread(__typeof__(&pthread_create) create, pthread_t *thread,
                                  const pthread_attr_t *attributes, void *(*routine)(void *),
                                  void *argument) {
    LibraryStart *start = weft_thread.interlude ? malloc(sizeof *start) : NULL;
    if (!start)
        return create(thread, attributes, routine, argument);
    *start = (LibraryStart){routine, argument};
    int result = create(thread, attributes, run_library_thread, start);
    if (result != 0)
        free(start);
    return result;
}

/* Texts that each MPI's start-up code has, and that stripping leaves. */
static int holds_mpi(struct dl_phdr_info *program, size_t size, void *holds) {
    (void)size;
    static const char marks[][16] = {"MPIR_CVAR_", "ompi_mpi_init"};
    for (const ElfW(Phdr) *segment = program->dlpi_phdr; segment < program->dlpi_phdr + program->dlpi_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD || (segment->p_flags & (PF_R | PF_W)) != PF_R)
            continue;
        for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
            *(bool *)holds |= memmem((const void *)(program->dlpi_addr + segment->p_vaddr), segment->p_filesz,
                                     marks[i], strlen(marks[i])) != NULL;
    }
    return 1;
}

/* The calls to an MPI inside the executable are bound already, so no wrapper is ever asked. */
__attribute__((constructor(102))) static void notice_static_mpi(void) {
    bool holds = weft_ready() && weft_program_holds(RUNTIME_MPI);
    if (!holds && (getenv("PMI_RANK") || getenv("PMIX_RANK"))) {
        if (!weft_mpi_symbol(RTLD_NEXT, "PMPI_Init") && !is_launcher(program_invocation_short_name))
            dl_iterate_phdr(holds_mpi, &holds);
        dlerror();
    }
    if (holds)
        weft_control(CONTROL_BLIND_SPOT, NULL,
                     TEXTS("MPI calls and messages",
                           "MPI is linked statically into the program; link it as a shared library"));
}
