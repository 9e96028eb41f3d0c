qos:
  high:
    GrpTRES: gres/gpu=4
    GrpWall: "10-00:00:00"
    Preempt: "normal,scavenger"
    Priority: 1000
  normal:
    MaxWall: "2-00:00:00"
  scavenger:
    GraceTime: 120
    LimitFactor: 2
    MaxSubmitJobsPerAccount: 100
    MaxTRESPerUser: "cpu=8,gres/gpu:a100=1,mem=4G"
    MaxTRESRunMinsPerUser: cpu=600
    MinTRESPerJob: cpu=1
    PreemptExemptTime: "00:01:30"
    PreemptMode: requeue
    UsageThreshold: "0.25"
  short:
    Description: "quick: tests #1"
    Flags: "DenyOnLimit,NoDecay"
    MaxJobsPerUser: 4
    MaxWall: "00:30:00"
    Priority: 10
    UsageFactor: "0.5"
accounts:
  root:
    MaxSubmitJobs: 5000
    QOS: "normal,short"
    users:
      dave:
  "007":
    Description: "no"
    users:
      erin.o: {Priority: 5}
  science:
    Description: faculty of science
    Fairshare: 100
    Organization: uni
    coordinators: [dave]
    accounts:
      chemistry:
        DefaultQOS: scavenger
        Fairshare: parent
        MaxWall: "1-12:00:00"
        QOS: scavenger
        users:
          alice:
          carol: [{Partition: gpu, Fairshare: parent}, {Partition: main, Fairshare: parent}]
      physics:
        DefaultQOS: normal
        Fairshare: 50
        GrpTRESMins: "cpu=1200000,gres/gpu=30000"
        GrpTRES: "gres/gpu:a100=2,mem=1500M"
        Organization: science
        QOS: "+high"
        coordinators: [alice]
        users:
          alice:
          bob: [{Comment: "on leave: back in may", MaxJobs: 10, QOS: "-short"}, {Partition: gpu, MaxJobs: 2}]
users:
  alice: {AdminLevel: Operator, DefaultAccount: physics}
  dave: {DefaultWCKey: red, WCKeys: "blue,red"}
