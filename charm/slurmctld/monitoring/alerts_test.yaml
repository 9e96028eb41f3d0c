# For `promtool test rules`. Each alert has a case that fires it, and then one that does not.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: MusterControllerDown fires
    interval: 1m
    input_series:
      - {series: 'muster_slurm_up{slurm_cluster="c",instance="a"}', values: 0x40}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterControllerDown
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: critical}
            exp_annotations:
              summary: No slurmctld answers, so no job is accepted or started.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#mustercontrollerdown
  - name: MusterControllerDown is quiet
    interval: 1m
    input_series:
      - {series: 'muster_slurm_up{slurm_cluster="c",instance="a"}', values: 0x40}
      - {series: 'muster_slurm_up{slurm_cluster="c",instance="b"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterControllerDown, exp_alerts: []}
  - name: MusterControllerUnreachable fires
    interval: 1m
    input_series:
      - {series: 'muster_exporter_up{slurm_cluster="c",instance="a"}', values: 1x10 stale}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterControllerUnreachable
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: critical, instance: a}
            exp_annotations:
              summary: A controller's machine or its exporter has stopped answering.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#mustercontrollerunreachable
  - name: MusterControllerUnreachable is quiet
    interval: 1m
    input_series:
      - {series: 'muster_exporter_up{slurm_cluster="c",instance="a"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterControllerUnreachable, exp_alerts: []}
  - name: MusterPassOverdue fires
    interval: 1m
    input_series:
      - {series: 'muster_last_pass_age_seconds{slurm_cluster="c",instance="a"}', values: 0+60x40}
      - {series: 'muster_primary{slurm_cluster="c",instance="a"}', values: 1x40}
      - {series: 'muster_last_pass_age_seconds{slurm_cluster="c",instance="b"}', values: 50x40}
      - {series: 'muster_primary{slurm_cluster="c",instance="b"}', values: 0x40}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterPassOverdue
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: warning}
            exp_annotations:
              summary: The charm has made no pass for half an hour, so nothing joins, leaves or heals.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musterpassoverdue
  - name: MusterPassOverdue is quiet
    interval: 1m
    input_series:
      - {series: 'muster_last_pass_age_seconds{slurm_cluster="c",instance="a"}', values: 50x40}
      - {series: 'muster_primary{slurm_cluster="c",instance="a"}', values: 1x40}
      - {series: 'muster_last_pass_age_seconds{slurm_cluster="c",instance="b"}', values: 0+60x40}
      - {series: 'muster_primary{slurm_cluster="c",instance="b"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterPassOverdue, exp_alerts: []}
  - name: MusterRemovalStuck fires
    interval: 1m
    input_series:
      - {series: 'muster_blocked_removal_age_seconds{slurm_cluster="c"}', values: 85000+60x40}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterRemovalStuck
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: warning}
            exp_annotations:
              summary: A removal has been held up for over a day.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musterremovalstuck
  - name: MusterRemovalStuck is quiet
    interval: 1m
    input_series:
      - {series: 'muster_blocked_removal_age_seconds{slurm_cluster="c"}', values: 3600+60x40}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterRemovalStuck, exp_alerts: []}
  - name: MusterNodesDown fires
    interval: 1m
    input_series:
      - {series: 'muster_nodes{slurm_cluster="c",state="down"}', values: 2x40}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterNodesDown
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: warning}
            exp_annotations:
              summary: Nodes are down.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musternodesdown
  - name: MusterNodesDown is quiet
    interval: 1m
    input_series:
      - {series: 'muster_nodes{slurm_cluster="c",state="down"}', values: 0x30 2x10}
      - {series: 'muster_nodes{slurm_cluster="c",state="idle"}', values: 2x40}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterNodesDown, exp_alerts: []}
  - name: MusterNodesDrained fires
    interval: 1m
    input_series:
      - {series: 'muster_out_of_service_nodes{slurm_cluster="c",cause="health"}', values: 1x40}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterNodesDrained
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: warning, cause: health}
            exp_annotations:
              summary: Nodes are drained, by a health check, a person or a failed prolog.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musternodesdrained
  - name: MusterNodesDrained is quiet
    interval: 1m
    input_series:
      - {series: 'muster_out_of_service_nodes{slurm_cluster="c",cause="maintenance"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterNodesDrained, exp_alerts: []}
  - name: MusterJobsStranded fires
    interval: 1m
    input_series:
      - {series: 'muster_stranded_jobs{slurm_cluster="c"}', values: 1x40}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterJobsStranded
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: warning}
            exp_annotations:
              summary: Jobs are stuck, since no node fits them.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musterjobsstranded
  - name: MusterJobsStranded is quiet
    interval: 1m
    input_series:
      - {series: 'muster_stranded_jobs{slurm_cluster="c"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterJobsStranded, exp_alerts: []}
  - name: MusterSettingRejected fires
    interval: 1m
    input_series:
      - {series: 'muster_rejected_settings{slurm_cluster="c"}', values: 1x40}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterSettingRejected
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: warning}
            exp_annotations:
              summary: An option is bad, and its last good value is in force instead.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#mustersettingrejected
  - name: MusterSettingRejected is quiet
    interval: 1m
    input_series:
      - {series: 'muster_rejected_settings{slurm_cluster="c"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterSettingRejected, exp_alerts: []}
  - name: MusterBackupNotReady fires
    interval: 1m
    input_series:
      - {series: 'muster_unready_backups{slurm_cluster="c"}', values: 1x40}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterBackupNotReady
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: warning}
            exp_annotations:
              summary: A backup controller could not take over.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musterbackupnotready
  - name: MusterBackupNotReady is quiet
    interval: 1m
    input_series:
      - {series: 'muster_unready_backups{slurm_cluster="c"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterBackupNotReady, exp_alerts: []}
  - name: MusterControllerBlocked fires
    interval: 1m
    input_series:
      - {series: 'muster_blocked{slurm_cluster="c"}', values: 1x40}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterControllerBlocked
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: warning}
            exp_annotations:
              summary: A controller unit needs an operator.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#mustercontrollerblocked
  - name: MusterControllerBlocked is quiet
    interval: 1m
    input_series:
      - {series: 'muster_blocked{slurm_cluster="c"}', values: 0x20 1x20}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterControllerBlocked, exp_alerts: []}
  - name: MusterAccountingDown fires
    interval: 1m
    input_series:
      - {series: 'muster_accounting_up{slurm_cluster="c",instance="a"}', values: 0x40}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterAccountingDown
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: warning}
            exp_annotations:
              summary: slurmdbd or its database is down, so the records of jobs wait in slurmctld.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musteraccountingdown
  - name: MusterAccountingDown is quiet
    interval: 1m
    input_series:
      - {series: 'muster_accounting_up{slurm_cluster="c",instance="a"}', values: 1x36 0x4}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterAccountingDown, exp_alerts: []}
  - name: MusterAccountingBacklog fires
    interval: 1m
    input_series:
      - {series: 'muster_accounting_backlog{slurm_cluster="c",instance="a"}', values: 300000x40}
      - {series: 'muster_accounting_backlog_limit{slurm_cluster="c",instance="a"}', values: 500000x40}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterAccountingBacklog
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: critical}
            exp_annotations:
              summary: The records that wait for slurmdbd are over half of what slurmctld keeps.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musteraccountingbacklog
  - name: MusterAccountingBacklog is quiet
    interval: 1m
    input_series:
      - {series: 'muster_accounting_backlog{slurm_cluster="c",instance="a"}', values: 20000x40}
      - {series: 'muster_accounting_backlog_limit{slurm_cluster="c",instance="a"}', values: 500000x40}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterAccountingBacklog, exp_alerts: []}
  - name: MusterStateDiskLow fires
    interval: 1m
    input_series:
      - {series: 'muster_state_disk_low{slurm_cluster="c",instance="a"}', values: 1x40}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterStateDiskLow
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: critical}
            exp_annotations:
              summary: The disk on which slurmctld saves its jobs is nearly full.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musterstatedisklow
  - name: MusterStateDiskLow is quiet
    interval: 1m
    input_series:
      - {series: 'muster_state_disk_low{slurm_cluster="c",instance="a"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterStateDiskLow, exp_alerts: []}
  - name: MusterAllocationNearlySpent fires
    interval: 1m
    input_series:
      - {series: 'muster_allocation_budget_seconds{slurm_cluster="c",instance="a",account="physics",resource="cpu"}', values: 1000x40}
      - {series: 'muster_allocation_spent_seconds{slurm_cluster="c",instance="a",account="physics",resource="cpu"}', values: 900x40}
      - {series: 'muster_allocation_budget_seconds{slurm_cluster="c",instance="a",account="physics",resource="gpu"}', values: 100x40}
      - {series: 'muster_allocation_spent_seconds{slurm_cluster="c",instance="a",account="physics",resource="gpu"}', values: 5x40}
    alert_rule_test:
      - eval_time: 38m
        alertname: MusterAllocationNearlySpent
        exp_alerts:
          - exp_labels: {slurm_cluster: c, severity: warning, account: physics, resource: cpu}
            exp_annotations:
              summary: An account has spent 90% of its allocation, and its jobs wait once they no longer fit.
              runbook_url: https://github.com/muster-hpc/muster/blob/main/docs/monitoring.md#musterallocationnearlyspent
  - name: MusterAllocationNearlySpent is quiet
    interval: 1m
    input_series:
      - {series: 'muster_allocation_budget_seconds{slurm_cluster="c",instance="a",account="physics",resource="cpu"}', values: 1000x40}
      - {series: 'muster_allocation_spent_seconds{slurm_cluster="c",instance="a",account="physics",resource="cpu"}', values: 899x40}
      # A budget of 0 forbids GPUs, and is not something that runs out.
      - {series: 'muster_allocation_budget_seconds{slurm_cluster="c",instance="a",account="physics",resource="gpu"}', values: 0x40}
      - {series: 'muster_allocation_spent_seconds{slurm_cluster="c",instance="a",account="physics",resource="gpu"}', values: 5x40}
      # This one was spent, and has been renewed.
      - {series: 'muster_allocation_budget_seconds{slurm_cluster="c",instance="a",account="biology",resource="cpu"}', values: 1000x40}
      - {series: 'muster_allocation_spent_seconds{slurm_cluster="c",instance="a",account="biology",resource="cpu"}', values: 1000x20 0x20}
    alert_rule_test:
      - {eval_time: 38m, alertname: MusterAllocationNearlySpent, exp_alerts: []}
