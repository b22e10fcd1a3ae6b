# Workers update only at the weekend, after a canary, and not over the holidays.
apiVersion: mco-rs.dev/v1alpha1
kind: RolloutPolicy
metadata:
  name: worker
spec:
  canary: {nodes: 1, soak: 30m}
  onFailure: Rollback
  timeZone: Europe/Berlin
  windows:
  - {days: [Fri, Sat], start: "22:00", end: "06:00"}
  freezes:
  - {from: "2027-12-20", until: "2028-01-02", reason: holidays}
