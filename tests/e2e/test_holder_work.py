"""What the holder of a contended lock was running."""

import pytest
from conftest import despite_noise

pytestmark = despite_noise


def test_samples_name_the_function_that_ran_under_a_lock(record, build):
    trace = record(build("busy_holder.c"))
    if trace.value("SELECT count(*) FROM samples") == 0:
        pytest.skip("no right to take samples")
    rows = trace.section("locks")["holder_work"]
    assert (rows[0]["function"], rows[0]["lock"]) == ("rehash", "table_lock")
    assert "digest" not in [row["function"] for row in rows]
    texts = trace.tuples("SELECT text FROM findings WHERE kind = 'lock-contention'")
    assert texts and "Its holders mostly run rehash." in texts[0][0]
