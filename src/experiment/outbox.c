#include "experiment/outbox.h"

#include "experiment/connection.h"
#include "model/error.h"

#include <errno.h>

enum {
    RUNS_PER_COMMIT = 32
};

char *outbox_path(const char *address) {
    g_autofree char *whole =
        is_server_address(address) ? g_strdup(address) : g_canonicalize_filename(address, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    g_autofree char *name = g_strdup_printf("outbox-%.16s.db", digest);
    return g_build_filename(g_get_user_data_dir(), "weft", name, NULL);
}

gboolean outbox_keep(const char *address, RunRecord *run, GError **error) {
    g_autofree char *path = outbox_path(address);
    g_autofree char *folder = g_path_get_dirname(path);
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return fail(error, "cannot make %s: %s", folder, g_strerror(errno));
    g_autoptr(Archive) outbox = archive_open(path, true, error);
    return outbox && archive_add(outbox, &run, 1, error);
}

gboolean copy_runs(Archive *from, const GPtrArray *runs, Archive *to, GError **error) {
    g_autoptr(GPtrArray) batch = g_ptr_array_new_with_free_func((GDestroyNotify)run_record_free);
    for (guint i = 0; i < runs->len; i++) {
        RunChoice choice = {.id = ((const RunRecord *)runs->pdata[i])->id};
        GPtrArray *whole = archive_read(from, choice, WITH_ALL_PARTS, error);
        if (!whole)
            return FALSE;
        g_ptr_array_extend_and_steal(batch, whole);
        if (batch->len < RUNS_PER_COMMIT && i + 1 < runs->len)
            continue;
        if (!archive_add(to, (RunRecord **)batch->pdata, batch->len, error))
            return FALSE;
        g_ptr_array_set_size(batch, 0);
    }
    return TRUE;
}

gboolean outbox_deliver(const char *address, Archive *archive, guint *count, GError **error) {
    *count = 0;
    g_autofree char *path = outbox_path(address);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return TRUE;
    g_autoptr(Archive) outbox = archive_open(path, true, error);
    g_autoptr(GPtrArray) runs = outbox ? archive_read(outbox, (RunChoice){0}, 0, error) : NULL;
    if (!runs || !copy_runs(outbox, runs, archive, error) || !archive_delete(outbox, runs, error))
        return FALSE;
    *count = runs->len;
    return TRUE;
}
