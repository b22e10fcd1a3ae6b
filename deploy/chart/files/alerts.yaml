groups:
- name: machine-config
  rules:
  # Each alert takes the maximum over the replicas, so that a change of leader does not restart its clock.
  - alert: MCOPoolDegraded
    expr: max by (pool) (mco_pool_condition{condition="Degraded"}) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} is degraded.
      runbook_url: docs/tasks/monitor.md#mcopooldegraded
  - alert: MCORolloutStuck
    expr: >-
      max by (pool) (mco_pool_condition{condition="Updating"}) == 1
      unless on (pool) changes((max by (pool) (mco_updated_machine_count))[10m:1m]) > 0
      unless on (pool) max by (pool) (mco_pool_waiting_for_time) == 1
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: No node of pool {{ $labels.pool }} has finished its update for over an hour.
      runbook_url: docs/tasks/monitor.md#mcorolloutstuck
  - alert: MCODrainBlocked
    expr: max by (pool) (mco_pool_condition{condition="DrainBlocked"}) == 1
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: A pod holds up a drain in pool {{ $labels.pool }}.
      runbook_url: docs/tasks/monitor.md#mcodrainblocked
  - alert: MCOConfigDrift
    expr: max by (node) (mcd_config_drift) == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Node {{ $labels.node }} differs from its config, and gets no updates.
      runbook_url: docs/tasks/monitor.md#mcoconfigdrift
  - alert: MCOVersionMismatch
    expr: max(mco_render_blocked) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The controller has no ControllerConfig of its own version, so no change rolls out.
      runbook_url: docs/tasks/monitor.md#mcoversionmismatch
  - alert: MCONoLeader
    expr: absent(mco_leader{job="machine-config-controller"} == 1) or absent(mco_leader{job="machine-config-operator"} == 1)
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The operator or the controller has no working replica.
      runbook_url: docs/tasks/monitor.md#mconoleader
