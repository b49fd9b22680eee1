#include <stdio.h>

#include "model/workload.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define SHORT_ID "0123456789ab"
#define UID "8c1e9f4a-3b2d-4e6f-9a7b-1c2d3e4f5a6b"
#define SLICE "kubepods-burstable-pod8c1e9f4a_3b2d_4e6f_9a7b_1c2d3e4f5a6b.slice"
#define STEPD "/system.slice/slurmstepd.scope"

/* `below` is the rest of the path, which the workload leaves out. */
static void expect(struct workload wanted, const char *below)
{
    char path[1024];

    snprintf(path, sizeof(path), "%s%s", wanted.cgroup, below);
    struct workload found = workload_of_cgroup(path);

    ck_assert_str_eq(found.cgroup, wanted.cgroup);
    ck_assert_str_eq(found.container_id, wanted.container_id);
    ck_assert_str_eq(found.pod_uid, wanted.pod_uid);
    ck_assert_str_eq(found.slurm_job, wanted.slurm_job);
}

START_TEST(slurm_jobs)
{
    expect((struct workload){STEPD "/job_42", "", "", "42"}, "/step_0/user/task_3");
    expect((struct workload){STEPD "/sEKNKTV3WPV500", "", "", "sEKNKTV3WPV500"}, "/step_batch");
    expect((struct workload){"/system.slice/n1_slurmstepd.scope/job_7", "", "", "7"}, "");
    expect((struct workload){"/slurm/uid_1000/job_42", "", "", "42"}, "/step_0");
    expect((struct workload){"/slurm_n1/uid_0/job_9", "", "", "9"}, "/step_extern");
}
END_TEST

START_TEST(containers_and_pods)
{
    expect((struct workload){"/system.slice/docker-" ID ".scope", SHORT_ID, "", ""}, "/init.scope");
    expect((struct workload){"/docker/" ID, SHORT_ID, "", ""}, "");
    expect((struct workload){"/machine.slice/libpod-" ID ".scope", SHORT_ID, "", ""}, "/container");
    expect((struct workload){"/kubepods/burstable/pod" UID "/" ID, SHORT_ID, UID, ""}, "");
    expect((struct workload){"/kubepods.slice/kubepods-burstable.slice/" SLICE "/cri-containerd-" ID
                             ".scope",
                             SHORT_ID, UID, ""},
           "");
    expect((struct workload){"/system.slice/containerd.service/" SLICE ":cri-containerd:" ID,
                             SHORT_ID, UID, ""},
           "");
    /* As a container with a cgroup namespace sees its neighbour. */
    expect((struct workload){"/../../" SLICE "/crio-" ID ".scope", SHORT_ID, UID, ""}, "");
}
END_TEST

START_TEST(look_alikes_are_only_cgroups)
{
    expect((struct workload){"", "", "", ""}, "");
    expect((struct workload){"/", "", "", ""}, "");
    expect((struct workload){"/batch/job_42", "", "", ""}, "");
    expect((struct workload){STEPD "/system", "", "", ""}, "");
    expect((struct workload){STEPD "/job_4x", "", "", ""}, "");
    expect((struct workload){"/system.slice/podman.service", "", "", ""}, "");
    expect((struct workload){"/machine.slice/libpod-conmon-" ID ".scope", "", "", ""}, "");
    expect((struct workload){"/docker/" ID "0", "", "", ""}, "");
}
END_TEST

START_TEST(a_workload_cannot_pose_as_another)
{
    expect((struct workload){"/docker/" ID, SHORT_ID, "", ""}, "/slurm/uid_0/job_1/pod" UID);
    expect((struct workload){STEPD "/job_42", "", "", "42"}, "/step_0/job_43/" ID);
}
END_TEST

UNIT_SUITE(workload, slurm_jobs, containers_and_pods, look_alikes_are_only_cgroups,
           a_workload_cannot_pose_as_another)
