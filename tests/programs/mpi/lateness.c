/* lateness CASE planted|healthy: the last rank keeps the others waiting, or in the healthy twin does not. */
#include <mpi.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <weft.h>

enum {
    ROUNDS = 10,
    LARGE = 1 << 18
};

static int rank;
static int last;
static int is_planted;
static char data[LARGE];

static long cpu_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void work(long ms) {
    for (long until = cpu_us() + ms * 1000; cpu_us() < until;)
        continue;
}

static void step(void) {
    WEFT_SCOPE("step");
    work(10);
}

static void extra(void) {
    if (rank == last && is_planted) {
        WEFT_SCOPE("extra");
        work(20);
    }
}

/* Each answers the other, so that neither runs ahead. */
static void late_sender(void) {
    step();
    extra();
    MPI_Sendrecv(data, 8, MPI_BYTE, last - rank, 0, data + 8, 8, MPI_BYTE, last - rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static void polled_sender(void) {
    step();
    if (rank == last && is_planted) {
        WEFT_SCOPE("extra");
        usleep(20000);
    }
    MPI_Request requests[2];
    MPI_Isend(data, 8, MPI_BYTE, last - rank, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(data + 8, 8, MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Status statuses[2];
    for (int is_done = 0; !is_done;)
        MPI_Testall(2, requests, &is_done, statuses);
}

static void late_receiver(void) {
    step();
    extra();
    if (rank == last)
        MPI_Recv(data, LARGE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(data, LARGE, MPI_BYTE, last, 0, MPI_COMM_WORLD);
}

static void collective_wait(void) {
    step();
    extra();
    MPI_Barrier(MPI_COMM_WORLD);
}

/* The excess is not in the last region before the collective. */
static void load_imbalance(void) {
    WEFT_BEGIN("solve");
    work(rank == last && is_planted ? 25 : 5);
    WEFT_END();
    step();
    double sum = 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void small_messages(void) {
    WEFT_SCOPE("chatter");
    for (int i = 0; i < 5000; i++)
        MPI_Sendrecv(data, 8, MPI_BYTE, last - rank, 0, data + 8, 8, MPI_BYTE, last - rank, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
}

/* Planted, it polls between tiny pieces of work until it sends itself the message, as RandomAccess does. */
static void busy_polls(void) {
    MPI_Request request;
    MPI_Irecv(data + 8, 8, MPI_BYTE, rank, 0, MPI_COMM_WORLD, &request);
    for (int i = 0, is_done; is_planted && i < 400000; i++)
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    MPI_Send(data, 8, MPI_BYTE, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void killed(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == last) {
        MPI_Send(data, 5, MPI_BYTE, 0, 7, MPI_COMM_WORLD);
        usleep(100000);
        raise(SIGKILL);
    }
    MPI_Recv(data, 8, MPI_BYTE, last, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*round)(void);
    } cases[] = {{"late-sender", late_sender},       {"polled-sender", polled_sender},
                 {"late-receiver", late_receiver},   {"collective-wait", collective_wait},
                 {"load-imbalance", load_imbalance}, {"small-messages", small_messages},
                 {"busy-polls", busy_polls},         {"killed", killed}};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &last);
    last--;
    is_planted = strcmp(argv[2], "planted") == 0;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        for (int round = 0; round < ROUNDS && strcmp(argv[1], cases[i].name) == 0; round++)
            cases[i].round();
    }
    MPI_Finalize();
    return 0;
}
