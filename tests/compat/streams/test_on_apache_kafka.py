import pytest

from tests.support import stream_runs


@pytest.mark.parametrize(
    "run",
    [
        stream_runs.a_join_and_a_window_give_final_results_once_input_goes_quiet,
        stream_runs.tables_streams_and_a_global_table_join_across_two_workers,
        stream_runs.a_restart_reads_only_what_it_missed_and_a_reset_starts_again,
        stream_runs.results_are_exact_through_kills,
    ],
)
def test_that(run, kafka_bootstrap, topic, tmp_path):
    run(kafka_bootstrap, topic, tmp_path)
