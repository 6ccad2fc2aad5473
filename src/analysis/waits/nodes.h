/* The wait graph: every thread's timeline cut into work and waits, each wait tied to what ended it.
 *
 * A thread is a run of nodes. A node is a stretch of work, from the moment the thread left the node before
 * until it arrives, and then a wait until it leaves. Either may be empty:
 *
 *     A   START ----work---- POINT ------work------ END          POINT: A unlocks
 *                              |  cause
 *     B   START --work-- MUTEX . . . ---work--- END              MUTEX: B arrives, waits, and leaves
 *
 * A node cannot be left before its cause has been. Causes form no cycle and are never later than what they
 * ended. A node that did not block keeps an order that would matter if the threads ran at other speeds: a
 * lock that changed hands, a message that was already there, a join of a thread that had ended.
 */
#ifndef WEFT_ANALYSIS_WAITS_NODES_H
#define WEFT_ANALYSIS_WAITS_NODES_H

#include "analysis/analysis.h"

#include <stdbool.h>

/* X(NAME, its name in tables) */
#define NODE_KINDS(X) \
    X(START, "start") /* a thread's first node, without work; it arrives when its creator asks for it */ \
    X(POINT, "point") /* the cause of other nodes; it never waits */ \
    X(END, "end")     /* a thread's last node; it never waits */ \
    X(MUTEX, "mutex") \
    X(RWLOCK, "rwlock") \
    X(SPINLOCK, "spinlock") \
    X(COND, "cond") \
    X(SEMAPHORE, "semaphore") \
    X(FUTEX, "futex") \
    X(USER, "user") \
    X(IDLE, "idle") /* an OpenMP worker between regions */ \
    X(TASK, "task") /* for an OpenMP task to be made or done */ \
    X(BARRIER, "barrier") \
    X(JOIN, "join") \
    X(CHILD, "child") \
    X(MESSAGE, "message") /* for data to come through a pipe, socket, queue or channel */ \
    X(FULL, "message")    /* for room in one */ \
    X(POLL, "poll") \
    X(SIGNAL, "signal") \
    X(TIMER, "timer") \
    X(IO, "io") \
    X(STALL, "weft")      /* for Weft's collector */ \
    X(GAP, "gap")         /* events were lost, so nothing is known */ \
    X(RECEIVE, "message") /* this and the rest are MPI's calls */ \
    X(SEND, "message") \
    X(COLLECTIVE, "collective") \
    X(SETUP, "collective")    /* one that makes a communicator or window, or MPI_Finalize */ \
    X(START_UP, "collective") /* MPI_Init */

typedef enum NodeKind {
#define X(NAME, text) NODE_##NAME,
    NODE_KINDS(X)
#undef X
    NODE_KIND_COUNT
} NodeKind;

#define NO_NODE UINT32_MAX

typedef struct Node {
    int64_t arrive_ns;
    int64_t leave_ns;
    uint32_t thread; /* its index in Trace.threads */
    uint32_t cause;  /* a POINT or END, or NO_NODE if time, the outside world or something unseen ended it */
    uint32_t peer;   /* the nodes of one round of a barrier form a ring; NO_NODE for any other */
    uint32_t object; /* for a POINT, that of a node which it caused */
    uint32_t site;   /* for a POINT that releases a lock, where the lock was taken */
    uint32_t events; /* recorded since the node before was left */
    /* Shares of the work's wall time. What is neither on a CPU nor ready is a wait that no call shows. */
    float cpu_share;
    float ready_share;
    float folded_share; /* in waits that the graph leaves out */
    float io_share;     /* in I/O calls too brief to be waits; it overlaps the others */
    float mpi_share;    /* the same for MPI's calls */
    /* Of the wait: spinning, or the kernel's work in a call. In MPI it is of the transfer, and is all but the
     * time without a CPU. */
    float wait_cpu_share;
    float held_ns;      /* for a POINT that releases a lock, how long it was held */
    uint8_t kind;       /* a NodeKind */
    uint8_t wait_ready; /* see node_wait_ready_share */
    bool blocked;       /* it is a wait, and not only an order */
    bool open : 1;      /* the wait never ended */
    bool timed_out : 1;
    bool as_lock : 1; /* its futex, semaphore or condition serves as a lock: see lock_signs.h */
    bool parked : 1;  /* that lock is known by the site, since the futex may be the thread's own */
} Node;

typedef struct Graph {
    Trace *trace;
    Node *nodes;
    uint32_t node_count;
    uint32_t thread_count;
    uint32_t *first_node; /* thread i has the nodes from first_node[i] up to first_node[i + 1] */
    uint32_t *order;      /* all nodes, each after its cause and after those before it on its thread */
    uint32_t cores;       /* that the program was allowed to use */
    bool is_imported;     /* so a slow start or wake-up says nothing about the CPUs */
    bool orders_dropped;  /* there were too many nodes that did not block, so the later ones are left out */
                          /* These are 0 unless the threads' own waits, or MPI's, are folded. */
    int64_t quantum_ns;
    int64_t mpi_quantum_ns;
    struct MpiTotals *mpi; /* of the whole trace; null without MPI */
} Graph;

static inline const TraceThread *graph_thread(const Graph *graph, uint32_t thread) {
    return graph->trace->threads->pdata[thread];
}

static inline const Node *graph_first(const Graph *graph, uint32_t thread) {
    return &graph->nodes[graph->first_node[thread]];
}

static inline const Node *graph_last(const Graph *graph, uint32_t thread) {
    return &graph->nodes[graph->first_node[thread + 1] - 1];
}

static inline const Node *graph_cause(const Graph *graph, const Node *node) {
    return node->cause == NO_NODE ? NULL : &graph->nodes[node->cause];
}

/* When its cause came, within its wait. From then until it leaves, the thread is only waking up. */
static inline int64_t graph_released_ns(const Graph *graph, const Node *node) {
    return node->cause == NO_NODE ? node->leave_ns : MAX(graph->nodes[node->cause].leave_ns, node->arrive_ns);
}

/* From when it waited for no other thread. In a call of MPI, the rest is its *transfer*. */
static inline int64_t graph_rest_start_ns(const Graph *graph, const Node *node) {
    return node->cause == NO_NODE ? node->arrive_ns : graph_released_ns(graph, node);
}

static inline int64_t node_work_start_ns(const Node *node) {
    return node->kind == NODE_START ? node->arrive_ns : node[-1].leave_ns;
}

static inline int64_t node_work_ns(const Node *node) {
    return node->arrive_ns - node_work_start_ns(node);
}

static inline int64_t node_wait_ns(const Node *node) {
    return node->leave_ns - node->arrive_ns;
}

/* The shares of its work that the thread was neither ready nor in a folded wait, and of that, not on a CPU.
 */
static inline float node_busy_share(const Node *node) {
    return MAX(1 - node->ready_share - node->folded_share, 0);
}

static inline float node_away_share(const Node *node) {
    float share = 1 - node->cpu_share - node->ready_share - node->folded_share;
    return share > 1e-6F ? share : 0; /* less is rounding */
}

/* The share of its wait that the thread spent ready: preempted in the call, or woken and without a CPU. */
static inline float node_wait_ready_share(const Node *node) {
    return (float)node->wait_ready / UINT8_MAX;
}

static inline bool kind_is_lock(NodeKind kind) {
    return kind == NODE_MUTEX || kind == NODE_RWLOCK || kind == NODE_SPINLOCK;
}

static inline bool node_is_lock(const Node *node) {
    return kind_is_lock(node->kind);
}

/* Also for a lock whose holds are not known. */
static inline bool node_wants_lock(const Node *node) {
    return node_is_lock(node) || node->as_lock;
}

/* What tells that lock from others. */
static inline uint64_t node_lock_key(const Node *node) {
    return node->parked ? (uint64_t)node->site << 32 : node->object;
}

static inline bool node_is_mpi(const Node *node) {
    return node->kind >= NODE_RECEIVE && node->kind <= NODE_START_UP;
}

/* The share of its wait for which it used a core. MPI polls, but a core that it polls on is as good as idle.
 */
static inline float node_wait_load(const Node *node) {
    return node_is_mpi(node) ? 0 : node->wait_cpu_share;
}

/* Such waits shape the graph, and a thread has few. They are never folded, and stand for no others. */
static inline bool is_milestone(NodeKind kind, bool open) {
    return open || kind == NODE_START || kind == NODE_END || kind == NODE_JOIN || kind == NODE_CHILD ||
           kind == NODE_GAP || kind == NODE_START_UP;
}

static inline bool node_is_milestone(const Node *node) {
    return is_milestone(node->kind, node->open);
}

static inline bool graph_is_folded(const Graph *graph) {
    return graph->quantum_ns > 0 || graph->mpi_quantum_ns > 0;
}

/* OpenMP's runtimes spin in these. The core is as good as idle, and its loss falls on the wait's cause. */
static inline bool node_idles_on_cpu(const Node *node) {
    return node->kind >= NODE_IDLE && node->kind <= NODE_BARRIER;
}

/* Whether it waits for another thread to hand something over. */
static inline bool node_is_handover(const Node *node) {
    return (node->kind >= NODE_COND && node->kind <= NODE_USER && !node->as_lock) ||
           (node->kind >= NODE_MESSAGE && node->kind <= NODE_POLL);
}

#endif
