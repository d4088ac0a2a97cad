"""Each numbered statement of docs/security.md has a test that runs as a tenant."""

import re

from harness import ROOT

TESTS = {
    1: "users: only_root_reads_enters_or_ends_anothers_job",
    2: "nvml: a_root_server_hides_the_other_cards",
    3: "users: only_root_edits_queues_nodes_and_raw_priorities",
    4: "fair_server: a_namespace_and_a_class_are_for_their_owners",
    5: "fair_server: with_200_of_one_users_jobs_waiting_anothers_gets_the_next_card",
    6: "fair_server: work_without_a_queue_is_told_that_it_is_a_guest_and_makes_way",
    7: "fair_server: a_borrower_that_ignores_the_signal_is_killed_in_time",
    8: "cgroups: a_job_that_asks_for_nothing_takes_down_only_itself",
    9: "fair_server: one_users_flood_locks_nobody_out",
    10: "fair_server: metrics_and_the_bill_tell_a_user_what_the_commands_would",
    11: "tenants: work_without_a_queue_is_a_guest_whatever_its_class",
    12: "tenants: neither_a_disruption_budget_nor_a_grace_period_keeps_borrowed_quota",
    13: "tenants: a_gang_that_cannot_start_gives_its_cards_back",
    14: "tenants: a_cap_and_a_time_limit_hold_on_a_cluster",
    15: "cluster_monitor: a_tenant_reads_no_metrics_and_no_other_namespaces_bill",
    16: "cluster_monitor: a_tenant_reads_no_metrics_and_no_other_namespaces_bill",
    17: "agent: a_tenant_gets_no_readings_from_an_agent",
    18: "tenants: the_controllers_ports_name_no_workload",
}


def test_each_statement_has_its_test():
    numbers = re.findall(r"^(\d+)\. ", ROOT.joinpath("docs/security.md").read_text(), re.M)
    assert list(map(int, numbers)) == list(TESTS)
    for file, name in (entry.split(": ") for entry in TESTS.values()):
        assert f"def test_{name}(" in ROOT.joinpath(f"tests/program/test_{file}.py").read_text()
