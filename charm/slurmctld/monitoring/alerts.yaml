groups:
  - name: muster
    rules:
      - alert: MusterControllerDown
        expr: max by (slurm_cluster) (muster_slurm_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No slurmctld answers, so no job is accepted or started.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#mustercontrollerdown
      - alert: MusterControllerUnreachable
        expr: max by (slurm_cluster, instance, juju_unit) (last_over_time(muster_exporter_up[6h]) unless on (instance, juju_unit) muster_exporter_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A controller's machine or its exporter has stopped answering.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#mustercontrollerunreachable
      - alert: MusterPassOverdue
        expr: max by (slurm_cluster) (muster_last_pass_age_seconds and muster_primary == 1) > 1800
        labels: {severity: warning}
        annotations:
          summary: The charm has made no pass for half an hour, so nothing joins, leaves or heals.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musterpassoverdue
      - alert: MusterRemovalStuck
        expr: max by (slurm_cluster) (muster_blocked_removal_age_seconds) > 86400
        labels: {severity: warning}
        annotations:
          summary: A removal has been held up for over a day.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musterremovalstuck
      - alert: MusterNodesDown
        expr: max by (slurm_cluster) (muster_nodes{state="down"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Nodes are down.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musternodesdown
      - alert: MusterNodesDrained
        expr: max by (slurm_cluster, cause) (muster_out_of_service_nodes{cause=~"health|operator"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Nodes are drained, by a health check, a person or a failed prolog.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musternodesdrained
      - alert: MusterJobsStranded
        expr: max by (slurm_cluster) (muster_stranded_jobs) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Jobs are stuck, since no node fits them.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musterjobsstranded
      - alert: MusterSettingRejected
        expr: max by (slurm_cluster) (muster_rejected_settings) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An option is bad, and its last good value is in force instead.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#mustersettingrejected
      - alert: MusterBackupNotReady
        expr: max by (slurm_cluster) (muster_unready_backups) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A backup controller could not take over.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musterbackupnotready
      - alert: MusterControllerBlocked
        expr: max by (slurm_cluster) (muster_blocked) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A controller unit needs an operator.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#mustercontrollerblocked
      - alert: MusterAccountingDown
        expr: min by (slurm_cluster) (muster_accounting_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: slurmdbd or its database is down, so the records of jobs wait in slurmctld.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musteraccountingdown
      - alert: MusterAccountingBacklog
        expr: max by (slurm_cluster) (muster_accounting_backlog / muster_accounting_backlog_limit) > 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The records that wait for slurmdbd are over half of what slurmctld keeps.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musteraccountingbacklog
      - alert: MusterStateDiskLow
        expr: max by (slurm_cluster) (muster_state_disk_low) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The disk on which slurmctld saves its jobs is nearly full.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musterstatedisklow
      - alert: MusterAllocationNearlySpent
        expr: max by (slurm_cluster, account, resource) (muster_allocation_spent_seconds / (muster_allocation_budget_seconds > 0)) >= 0.9
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: An account has spent 90% of its allocation, and its jobs wait once they no longer fit.
          runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musterallocationnearlyspent
