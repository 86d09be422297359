use super::*;

fn all_counts(world: World, objects: &[Value]) -> Vec<(Verdict, u32, u32)> {
    world.release(objects).iter().map(counts).collect()
}

#[test]
fn workloads_share_the_room_in_input_order() {
    assert_eq!(all_counts(nodes(), &[web(4, ""), named("api", web(4, ""))]), [(Fits, 4, 4), (Waits, 2, 4)]);
}

#[test]
fn higher_priority_goes_first_wherever_it_stands() {
    let urgent = named("api", web(4, "priorityClassName: system-cluster-critical"));
    assert_eq!(all_counts(nodes(), &[web(4, ""), urgent]), [(Waits, 2, 4), (Fits, 4, 4)]);
}

#[test]
fn affinity_target_may_come_later() {
    let follower = |name, target| named(name, web(1, &pod_term("podAffinity", ZONE, target)));
    let chain = [follower("web", "api"), follower("api", "db"), named("db", web(1, ""))];
    assert_eq!(all_counts(nodes(), &chain), [(Fits, 1, 1); 3]);
    assert_eq!(all_counts(nodes(), &[follower("web", "api"), follower("api", "web")]), [(Waits, 0, 1); 2]);
}

#[test]
fn room_that_a_later_workload_frees_goes_to_an_earlier_one() {
    let world = nodes().deployed(&named("api", web(5, "")), "aabbc");
    assert_eq!(all_counts(world, &[web(4, ""), named("api", web(2, ""))]), [(Fits, 4, 4), (Fits, 2, 2)]);
}

#[test]
fn same_workload_twice_is_not_counted_twice() {
    for kind in ["Deployment", "StatefulSet", "ReplicaSet", "Job"] {
        assert_eq!(all_counts(nodes(), &[workload(kind, 4, ""), workload(kind, 4, "")]), [(Fits, 4, 4); 2], "{kind}");
    }
}

#[test]
fn cron_job_gets_what_the_others_leave_and_keeps_none_of_it() {
    let cron = |name: &str| {
        let spec = json!({"jobTemplate": {"spec": workload("Job", 2, "")["spec"]}});
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name}, "spec": spec})
    };
    assert_eq!(all_counts(nodes(), &[cron("a"), cron("b"), web(4, "")]), [(Fits, 2, 2), (Fits, 2, 2), (Fits, 4, 4)]);
    assert_eq!(all_counts(nodes(), &[cron("a"), web(5, "")]), [(Waits, 1, 2), (Fits, 5, 5)]);
}
