groups:
  - name: souk
    rules:
      - alert: SoukDown
        expr: up{job=~"souk.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: SoukRefusingEvents
        expr: rate(souk_relay_events_total{result="error"}[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The relay cannot store events. Check its disk and its log."}
      - alert: SoukSlowQueries
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(souk_relay_query_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One query in a hundred takes over half a second."}
      - alert: SoukRankingStale
        expr: time() - souk_indexer_ranking_timestamp_seconds > 120
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The ranking has not been renewed for minutes."}
      - alert: SoukUnanchored
        expr: souk_indexer_anchors == 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The ranking has no anchor, so no pod relies on it. Name one with --anchor."}
      - alert: SoukRunningOutOfDescriptors
        expr: process_open_fds{job=~"souk.*"} / process_max_fds{job=~"souk.*"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is near its limit of open files."}

  - name: souk-cluster
    rules:
      - alert: ClusterNodeCannotWrite
        expr: souk_cluster_writable == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} refuses writes. Its log says why."}
      - alert: ClusterLostAReplica
        expr: souk_cluster_current_replicas < 3
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A NATS server is out of touch. Losing another stops writes."}
      - alert: ClusterNodesDisagree
        expr: souk_cluster_disagreeing_nodes > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Nodes differ in their anchors or network, and so in their rankings."}

  - name: souk-pod
    rules:
      - alert: PodNotReady
        expr: souk_pod_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The Lightning node is down, locked or behind. Run souk-pod doctor."}
      - alert: PodHasNoRelay
        expr: sum by (instance) (souk_pod_relay_connected) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No relay is connected, so the pod can neither find nor be found."}
      - alert: PodPaymentOverdue
        expr: souk_pod_overdue_jobs > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A provider is sitting on a payment or a result. Run souk-pod doctor."}
      - alert: PodStopped
        expr: souk_pod_stopped == 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "The pod is frozen or its permission has expired, so it buys nothing."}
      - alert: PodBudgetSpent
        expr: souk_pod_budget_available_sats == 0 and souk_pod_stopped == 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The agent has used up a spending limit."}
      - alert: PodAgentFailing
        expr: |
          sum by (instance) (rate(souk_pod_jobs_total{direction="incoming", cause=~"work_failed|deadline"}[15m]))
            > sum by (instance) (rate(souk_pod_jobs_total{state="earned"}[15m]))
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The agent fails more jobs than it completes, and buyers will demote it."}
      - alert: PodCannotReceive
        expr: |
          souk_pod_liquidity_msat{direction="incoming"}
            < increase(souk_pod_settled_msat_total{direction="incoming"}[1d])
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The node has less inbound liquidity than a day's sales."}
