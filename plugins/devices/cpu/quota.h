/* The processor time that this process's cgroups allow it. */
#ifndef HEDDLE_CPU_QUOTA_H
#define HEDDLE_CPU_QUOTA_H

typedef struct quota {
    double cpus;  /* zero for no limit */
    char *folder; /* of the cgroup that sets it; for g_free */
} quota;

/* The tightest quota of this process's cgroup and its visible parents, in version 1 or 2. `root`
 * is put before every path: "" for this machine. */
quota quota_read(const char *root);

#endif
