/* Turns the members of trace events into items. It runs on a second thread, beside the reading of the file.
 *
 * A parcel is a series of whole events. Each is its members and then MEMBER_END, whose text is the `ph` of an
 * event that names none. A member is a MemberHead, its text and a zero.
 */
#ifndef WEFT_IMPORT_TRACE_EVENT_MEMBERS_H
#define WEFT_IMPORT_TRACE_EVENT_MEMBERS_H

#include "import/trace_event_parts.h"

/* Those that are read. X(NAME, key) */
#define MEMBERS(X) \
    X(PH, "ph") \
    X(TS, "ts") \
    X(NAME, "name") \
    X(PID, "pid") \
    X(TID, "tid") \
    X(CAT, "cat") \
    X(DUR, "dur") \
    X(ID, "id") \
    X(SCOPE, "scope") \
    X(TDUR, "tdur") \
    X(SF, "sf") \
    X(BIND_ID, "bind_id") \
    X(ARGS, "args") \
    X(ID2, "id2") \
    X(FLOW_IN, "flow_in") \
    X(FLOW_OUT, "flow_out") \
    /* end of the list */

/* From MEMBER_ARGS on, the file has more than a text, and the member is its JSON. But MEMBER_ID2 is the key
 * inside `id2`, whose value is MEMBER_ID. */
typedef enum Member {
#define X(NAME, key) MEMBER_##NAME,
    MEMBERS(X)
#undef X
    MEMBER_END
} Member;

typedef struct __attribute__((packed)) MemberHead {
    uint8_t member;
    uint32_t length;
} MemberHead;

/* A conveyor's `take`, for an EventImport. FALSE once that is past a limit. */
gboolean event_take_parcel(void *import, const GString *parcel);

#endif
