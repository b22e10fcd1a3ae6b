# Workers install security updates once a month, on the night of the second Tuesday and behind a canary. A node whose
# operating system asks for a reboot gets one in the same window. Changes of config wait for that window too.
# A pool has only one policy, so if yours has one already, add these fields to it.
apiVersion: mco-rs.dev/v1alpha1
kind: RolloutPolicy
metadata:
  name: worker
spec:
  canary: {nodes: 1, soak: 30m}
  pauseBetweenNodes: 2m
  reboots: {whenRequired: true}
  # A round is due every week, so one is always waiting when the window opens.
  patching: {updates: Security, every: 168h}
  timeZone: Europe/Berlin
  windows:
  - {days: [Tue], weeks: [2], start: "22:00", end: "06:00"}
