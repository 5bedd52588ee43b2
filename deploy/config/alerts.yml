# Prometheus rules for a server that is scraped as the job "tracewell".
groups:
  - name: tracewell
    rules:
      - alert: TracewellDown
        expr: up{job="tracewell"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer. Agents are spooling."}

      - alert: TracewellRefusingData
        expr: tracewell_accepting == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} is below min-free. Delete traces or set max-size."}

      - alert: TracewellCommitsFailing
        expr: increase(tracewell_failed_commits_total[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot write or sync its journal."}

      - alert: TracewellDiskFilling
        expr: predict_linear(tracewell_disk_free_bytes[1h], 6 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The disk of {{ $labels.instance }} will be full within six hours."}

      - alert: TracewellQuotaNearlyUsed
        expr: tracewell_project_bytes / (tracewell_project_quota_bytes > 0) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Project {{ $labels.project }} has used 90% of its quota."}

      - alert: TracewellSlowCommits
        expr: rate(tracewell_commit_seconds_total[5m]) / rate(tracewell_commits_total[5m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A sync on {{ $labels.instance }} takes over half a second."}

      - alert: TracewellWorkersFailing
        expr: increase(tracewell_failed_workers_total[15m]) > 3
        labels: {severity: warning}
        annotations: {summary: "Workers on {{ $labels.instance }} are crashing or passing their limits."}

      - alert: TracewellCertificateExpiring
        expr: tracewell_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: warning}
        annotations: {summary: "The certificate of {{ $labels.instance }} ends within a week."}
