/* Mutexes, read-write locks and spin locks.
 *
 * A lock is tried first: one that is free costs a single event, and only a real wait becomes a span. An
 * acquisition is stamped after the real call and a release before it, so that order holds across threads.
 */
#include "interpose/sync.h"

#include "probe/port/linux/counting.h"

static bool spinlocks_are_shared;

WIRE_INLINE WireSlot *rwlock_object(const pthread_rwlock_t *lock, uint32_t site) {
    return weft_object(lock, OBJECT_RWLOCK, site, lock->__data.__shared);
}

WIRE_INLINE WireSlot *spinlock_object(const pthread_spinlock_t *lock, uint32_t site) {
    return weft_object(lock, OBJECT_SPINLOCK, site, __atomic_load_n(&spinlocks_are_shared, __ATOMIC_RELAXED));
}

/* Only the owner may ask. */
WIRE_INLINE bool is_held_recursively(const void *mutex) {
    return (mutex_flags(mutex) & MUTEX_TYPE) == PTHREAD_MUTEX_RECURSIVE &&
           ((const pthread_mutex_t *)mutex)->__data.__count > 1;
}

/* Each of these gives the sequence number of an attempt, or 0 if it acquired nothing new. */
WIRE_INLINE uint32_t exclusive_taken(const volatile void *lock, WireSlot *slot, int error) {
    (void)lock;
    if (error != 0)
        return 0;
    weft_thread.locks_held++;
    return object_next_held(slot);
}

WIRE_INLINE uint32_t mutex_taken(const void *mutex, WireSlot *slot, int error) {
    if (error == 0 && is_held_recursively(mutex))
        return 0;
    return exclusive_taken(mutex, slot, error == EOWNERDEAD ? 0 : error);
}

WIRE_INLINE uint32_t shared_taken(const void *lock, WireSlot *slot, int error) {
    (void)lock;
    if (error != 0)
        return 0;
    weft_thread.locks_held++;
    return object_next(slot);
}

WIRE_INLINE void emit_attempt(uint32_t site, const WireSlot *slot, uint32_t sequence, int error) {
    if (WIRE_LIKELY(error == 0))
        EMIT(site, SHAPE_INSTANT, slot_id(slot), sequence);
    else
        EMIT(site, SHAPE_INSTANT, slot_id(slot), sequence, error_result(error));
}

/* In a stretch that only counts, so does a lock that is free, with its release. One at a time can be. */
WIRE_INLINE bool may_count_lock(void) {
    return weft_thread.in_stretch && !weft_thread.counted_lock && count_in_stretch(0);
}

WIRE_INLINE int count_lock(const volatile void *lock) {
    weft_thread.counted_lock = (const void *)lock;
    counting_state()->left--;
    return 0;
}

/* A release that another thread waits for is recorded all the same. */
WIRE_INLINE bool count_unlock(const volatile void *lock, bool has_waiters) {
    if (WIRE_LIKELY(weft_thread.counted_lock != lock || !lock))
        return false;
    weft_thread.counted_lock = NULL;
    return !has_waiters && count_in_stretch(1);
}

#define WRAP_TRY(op, object_of, taken, error_of, name, parameter) \
    WRAP(op, int, name, parameter) { \
        uint32_t site = SITE(name); \
        int result = REAL(name)(object); \
        if (site) { \
            WireSlot *slot = object_of(object, site); \
            emit_attempt(site, slot, taken(object, slot, error_of(result)), error_of(result)); \
        } \
        return result; \
    }

/* `got_at_once` tries to take the lock without waiting. */
#define WRAP_LOCK(op, object_of, taken, error_of, got_at_once, name, parameters, arguments) \
    WRAP(op, int, name, UNPACK parameters) { \
        if (WIRE_UNLIKELY(may_count_lock()) && (got_at_once)) \
            return count_lock(object); \
        uint32_t site = SITE(name); \
        if (WIRE_UNLIKELY(!site)) \
            return REAL(name) arguments; \
        WireSlot *slot = object_of(object, site); \
        if (WIRE_LIKELY(got_at_once)) { \
            emit_attempt(site, slot, taken(object, slot, 0), 0); \
            return 0; \
        } \
        bool waits = _Generic(object, pthread_mutex_t * : mutex_must_wait, default : always_waits)(object); \
        if (waits) \
            CALL_BEGIN(site, slot_id(slot)); \
        int result = REAL(name) arguments; \
        uint32_t sequence = taken(object, slot, error_of(result)); \
        if (waits) \
            CALL_END(site, error_result(error_of(result)), sequence); \
        else \
            emit_attempt(site, slot, sequence, error_of(result)); \
        return result; \
    }

WRAP_TRY(LOCK, mutex_object, mutex_taken, posix_error, pthread_mutex_trylock, pthread_mutex_t *object)
WRAP_TRY(LOCK, mutex_object, mutex_taken, c11_error, mtx_trylock, mtx_t *object)
WRAP_TRY(LOCK, rwlock_object, exclusive_taken, posix_error, pthread_rwlock_trywrlock,
         pthread_rwlock_t *object)
WRAP_TRY(READ_LOCK, rwlock_object, shared_taken, posix_error, pthread_rwlock_tryrdlock,
         pthread_rwlock_t *object)
WRAP_TRY(LOCK, spinlock_object, exclusive_taken, posix_error, pthread_spin_trylock,
         pthread_spinlock_t *object)

/* Trying an unrecoverable robust mutex leaves it locked in glibc, so robust ones are only looked at. */
WIRE_INLINE bool try_mutex(pthread_mutex_t *mutex) {
    return !(mutex_flags(mutex) & MUTEX_ROBUST) && REAL(pthread_mutex_trylock)(mutex) == 0;
}

static bool mutex_must_wait(const pthread_mutex_t *mutex) {
    return !(mutex_flags(mutex) & MUTEX_ROBUST) ||
           __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) != 0;
}

static bool always_waits(const volatile void *lock) {
    (void)lock;
    return true;
}

/* The plain, timed and clocked forms of one POSIX call. */
#define WRAP_POSIX_LOCKS(op, type, object_of, taken, got_at_once, plain, timed, clocked) \
    WRAP_LOCK(op, object_of, taken, posix_error, got_at_once, plain, (type * object), (object)) \
    WRAP_LOCK(op, object_of, taken, posix_error, \
              is_good_deadline(CLOCK_REALTIME, deadline) && (got_at_once), timed, \
              (type * object, const struct timespec *deadline), (object, deadline)) \
    WRAP_LOCK(op, object_of, taken, posix_error, is_good_deadline(clock, deadline) && (got_at_once), \
              clocked, (type * object, clockid_t clock, const struct timespec *deadline), \
              (object, clock, deadline))

WRAP_POSIX_LOCKS(LOCK, pthread_mutex_t, mutex_object, mutex_taken, try_mutex(object), pthread_mutex_lock,
                 pthread_mutex_timedlock, pthread_mutex_clocklock)
WRAP_POSIX_LOCKS(LOCK, pthread_rwlock_t, rwlock_object, exclusive_taken,
                 REAL(pthread_rwlock_trywrlock)(object) == 0, pthread_rwlock_wrlock,
                 pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock)
WRAP_POSIX_LOCKS(READ_LOCK, pthread_rwlock_t, rwlock_object, shared_taken,
                 REAL(pthread_rwlock_tryrdlock)(object) == 0, pthread_rwlock_rdlock,
                 pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock)
WRAP_LOCK(LOCK, spinlock_object, exclusive_taken, posix_error, REAL(pthread_spin_trylock)(object) == 0,
          pthread_spin_lock, (pthread_spinlock_t * object), (object))
WRAP_LOCK(LOCK, mutex_object, mutex_taken, c11_error, REAL(mtx_trylock)(object) == thrd_success, mtx_lock,
          (mtx_t * object), (object))
WRAP_LOCK(LOCK, mutex_object, mutex_taken, c11_error, REAL(mtx_trylock)(object) == thrd_success,
          mtx_timedlock, (mtx_t * object, const struct timespec *deadline), (object, deadline))

WIRE_INLINE void emit_release(uint32_t site, const WireSlot *slot) {
    weft_thread.locks_held -= weft_thread.locks_held != 0;
    EMIT(site, SHAPE_INSTANT, slot_id(slot));
}

WIRE_INLINE bool mutex_has_waiters(const void *mutex) {
    return __atomic_load_n(&((const pthread_mutex_t *)mutex)->__data.__lock, __ATOMIC_RELAXED) != 1;
}

/* Mutexes that know their owner refuse to be unlocked by another thread. */
WIRE_INLINE bool unlock_may_fail(const void *mutex) {
    int flags = mutex_flags(mutex);
    int type = flags & MUTEX_TYPE;
    if (WIRE_LIKELY(!(flags & (MUTEX_ROBUST | MUTEX_PRIORITY_INHERIT)) && type != PTHREAD_MUTEX_RECURSIVE &&
                    type != PTHREAD_MUTEX_ERRORCHECK))
        return false;
    return __atomic_load_n(&((const pthread_mutex_t *)mutex)->__data.__owner, __ATOMIC_RELAXED) !=
           (int)weft_thread.tid;
}

#define WRAP_MUTEX_UNLOCK(error_of, name, parameter) \
    WRAP(UNLOCK, int, name, parameter) { \
        uint32_t site = \
            weft_thread.counted_lock && count_unlock(object, mutex_has_waiters(object)) ? 0 : SITE(name); \
        if (WIRE_UNLIKELY(!site)) \
            return REAL(name)(object); \
        const WireSlot *slot = mutex_object(object, site); \
        if (WIRE_UNLIKELY(unlock_may_fail(object))) { \
            CALL_BEGIN(site, slot_id(slot)); \
            int result = REAL(name)(object); \
            CALL_END(site, error_result(error_of(result))); \
            return result; \
        } \
        if (is_held_recursively(object)) \
            CALL_INSTANT(site, slot_id(slot), 1); \
        else \
            emit_release(site, slot); \
        return REAL(name)(object); \
    }

#define WRAP_UNLOCK(object_of, name, parameter) \
    WRAP(UNLOCK, int, name, parameter) { \
        uint32_t site = count_unlock(object, false) ? 0 : SITE(name); \
        if (site) \
            emit_release(site, object_of(object, site)); \
        return REAL(name)(object); \
    }

WRAP_MUTEX_UNLOCK(posix_error, pthread_mutex_unlock, pthread_mutex_t *object)
WRAP_MUTEX_UNLOCK(c11_error, mtx_unlock, mtx_t *object)
WRAP_UNLOCK(rwlock_object, pthread_rwlock_unlock, pthread_rwlock_t *object)
WRAP_UNLOCK(spinlock_object, pthread_spin_unlock, pthread_spinlock_t *object)

/* A spin lock is a bare integer, so one shared one makes this process and its forks look all of them up. */
static bool note_spinlock_sharing(int shared) {
    if (shared == PTHREAD_PROCESS_SHARED)
        __atomic_store_n(&spinlocks_are_shared, true, __ATOMIC_RELAXED);
    return __atomic_load_n(&spinlocks_are_shared, __ATOMIC_RELAXED);
}

WRAP_CREATE(MUTEX, mutex_flags(object) & MUTEX_SHARED, posix_error, mutex_protocol(object),
            pthread_mutex_init, (pthread_mutex_t * object, const pthread_mutexattr_t *attributes),
            (object, attributes))
WRAP_CREATE(MUTEX, false, c11_error, 0, mtx_init, (mtx_t * object, int type), (object, type))
WRAP_CREATE(RWLOCK, object->__data.__shared, posix_error, 0, pthread_rwlock_init,
            (pthread_rwlock_t * object, const pthread_rwlockattr_t *attributes), (object, attributes))
WRAP_CREATE(SPINLOCK, note_spinlock_sharing(shared), posix_error, 0, pthread_spin_init,
            (pthread_spinlock_t * object, int shared), (object, shared))

WRAP_DESTROY(MUTEX, mutex_flags(object) & MUTEX_SHARED, posix_error, pthread_mutex_destroy,
             pthread_mutex_t *object)
WRAP_DESTROY(RWLOCK, object->__data.__shared, posix_error, pthread_rwlock_destroy, pthread_rwlock_t *object)
WRAP_DESTROY(SPINLOCK, note_spinlock_sharing(PTHREAD_PROCESS_PRIVATE), posix_error, pthread_spin_destroy,
             pthread_spinlock_t *object)

WRAP(DESTROY, void, mtx_destroy, mtx_t *object) {
    DESTROY(MUTEX, false, mtx_destroy, (REAL(mtx_destroy)(object), 0));
}
