# Written by tests/released/record.py. comparison.py says which changes are allowed.

python:
  maintainer.Cell: {}
  maintainer.EnqueueReason: {kind: class, bases: [str]}
  maintainer.EnqueueReason.ANNOTATION_MISMATCH: {value: AnnotationMismatch}
  maintainer.EnqueueReason.INACTIVE_SCHEDULER: {value: InactiveScheduler}
  maintainer.EnqueueReason.NOT_ELIGIBLE: {value: NotEligible}
  maintainer.EnqueueReason.NO_SCHEDULER_NAME: {value: NoSchedulerName}
  maintainer.EnqueueReason.TOO_MANY_NODES: {value: TooManyNodesInThisPartition}
  maintainer.EnqueueReason.disruptive: {kind: attribute}
  maintainer.EnqueueReason.out_of_service: {kind: attribute}
  maintainer.Group: {kind: class, bases: [tuple], call: [pool=(), takers=None]}
  maintainer.Group.allows: {kind: method, call: [scheduler]}
  maintainer.Group.pool: {kind: attribute}
  maintainer.Group.takers: {kind: attribute}
  maintainer.Ledger: {kind: class, call: []}
  maintainer.Ledger.__contains__: {kind: method, call: [node]}
  maintainer.Ledger.__iter__: {kind: method, call: []}
  maintainer.Ledger.__len__: {kind: method, call: []}
  maintainer.Ledger.cells: {kind: attribute}
  maintainer.Ledger.destination: {kind: method, call: [node]}
  maintainer.Ledger.group: {kind: method, call: [node]}
  maintainer.Ledger.loads: {kind: attribute}
  maintainer.Ledger.moves: {kind: attribute}
  maintainer.Ledger.owner: {kind: method, call: [node]}
  maintainer.Ledger.pool_loads: {kind: attribute}
  maintainer.Ledger.remove: {kind: method, call: [node]}
  maintainer.Ledger.set_group: {kind: method, call: [node, group]}
  maintainer.Ledger.set_move: {kind: method, call: [node, move]}
  maintainer.Ledger.set_owner: {kind: method, call: [node, owner]}
  maintainer.Ledger.sizes: {kind: attribute}
  maintainer.Move: {kind: class, call: [target, reason, cause]}
  maintainer.Move.cause: {kind: attribute}
  maintainer.Move.reason: {kind: attribute}
  maintainer.Move.target: {kind: attribute}
  maintainer.Pool: {}
  maintainer.SchedulerMaintainer: {kind: class, call: [timeout=120, '*', require_heartbeat=False]}
  maintainer.SchedulerMaintainer.advance: {kind: method, call: [now]}
  maintainer.SchedulerMaintainer.delete_node: {kind: method, call: [node, now]}
  maintainer.SchedulerMaintainer.delete_scheduler: {kind: method, call: [name, now]}
  maintainer.SchedulerMaintainer.describe: {kind: method, call: [name]}
  maintainer.SchedulerMaintainer.expect_list: {kind: method, call: [lease]}
  maintainer.SchedulerMaintainer.expire: {kind: method, call: [name, now]}
  maintainer.SchedulerMaintainer.heartbeat_age: {kind: method, call: [name, now]}
  maintainer.SchedulerMaintainer.ledger: {kind: attribute}
  maintainer.SchedulerMaintainer.next_deadline: {kind: method, call: [now]}
  maintainer.SchedulerMaintainer.observe_scheduler: {kind: method, call: [name, report, now, wall_time]}
  maintainer.SchedulerMaintainer.overdue: {kind: method, call: [now]}
  maintainer.SchedulerMaintainer.recovering: {kind: attribute}
  maintainer.SchedulerMaintainer.set_hearing: {kind: method, call: [hearing, now]}
  maintainer.SchedulerMaintainer.set_owner: {kind: method, call: [node, owner, now]}
  maintainer.SchedulerMaintainer.states: {kind: attribute}
  maintainer.SchedulerMaintainer.take_transitions: {kind: method, call: []}
  maintainer.SchedulerReport: {kind: class, call: [heartbeat=None, lease=None, audible=True, draining=False, problem=None]}
  maintainer.SchedulerReport.audible: {kind: attribute}
  maintainer.SchedulerReport.bare: {kind: attribute}
  maintainer.SchedulerReport.draining: {kind: attribute}
  maintainer.SchedulerReport.heartbeat: {kind: attribute}
  maintainer.SchedulerReport.lease: {kind: attribute}
  maintainer.SchedulerReport.problem: {kind: attribute}
  maintainer.SchedulerReport.state_while_beating: {kind: attribute}
  maintainer.SchedulerState: {kind: class, bases: [str]}
  maintainer.SchedulerState.ACTIVE: {value: Active}
  maintainer.SchedulerState.DRAINING: {value: Draining}
  maintainer.SchedulerState.INACTIVE: {value: Inactive}
  maintainer.SchedulerState.UNKNOWN: {value: Unknown}
  maintainer.Transition: {kind: class, call: [scheduler, before, after, cause]}
  maintainer.Transition.after: {kind: attribute}
  maintainer.Transition.before: {kind: attribute}
  maintainer.Transition.cause: {kind: attribute}
  maintainer.Transition.scheduler: {kind: attribute}
  maintainer.state_by_age: {kind: function, call: [report, wall_time, timeout, '*', require_heartbeat=False]}
  shuffler.EnqueueReason: {kind: class, bases: [str]}
  shuffler.EnqueueReason.ANNOTATION_MISMATCH: {value: AnnotationMismatch}
  shuffler.EnqueueReason.INACTIVE_SCHEDULER: {value: InactiveScheduler}
  shuffler.EnqueueReason.NOT_ELIGIBLE: {value: NotEligible}
  shuffler.EnqueueReason.NO_SCHEDULER_NAME: {value: NoSchedulerName}
  shuffler.EnqueueReason.TOO_MANY_NODES: {value: TooManyNodesInThisPartition}
  shuffler.EnqueueReason.disruptive: {kind: attribute}
  shuffler.EnqueueReason.out_of_service: {kind: attribute}
  shuffler.Node: {kind: class, call: [name, uid='', version='', 'labels={}', 'annotations={}', kind=Node, capacity=None, schedulable=None]}
  shuffler.Node.annotations: {kind: attribute}
  shuffler.Node.capacity: {kind: attribute}
  shuffler.Node.foreign_labels: {kind: attribute}
  shuffler.Node.kind: {kind: attribute}
  shuffler.Node.labels: {kind: attribute}
  shuffler.Node.name: {kind: attribute}
  shuffler.Node.owner: {kind: attribute}
  shuffler.Node.schedulable: {kind: attribute}
  shuffler.Node.uid: {kind: attribute}
  shuffler.Node.version: {kind: attribute}
  shuffler.NodeQueue: {kind: class, call: [max_moves_per_second=inf, metrics=None]}
  shuffler.NodeQueue.__len__: {kind: method, call: []}
  shuffler.NodeQueue.add: {kind: method, call: [item]}
  shuffler.NodeQueue.discard: {kind: method, call: [name]}
  shuffler.NodeQueue.done: {kind: method, call: [name]}
  shuffler.NodeQueue.forget: {kind: method, call: [name]}
  shuffler.NodeQueue.get: {kind: async method, call: []}
  shuffler.NodeQueue.postpone: {kind: method, call: [name, delay]}
  shuffler.NodeQueue.retry: {kind: method, call: [item, '*', free_tries=0]}
  shuffler.NodeQueue.succeeded: {kind: method, call: [name]}
  shuffler.NodeShuffler: {kind: class, call: [client, settings=None, '*', registry=None, metrics=None, clock=<function>]}
  shuffler.NodeShuffler.add_nm_node: {kind: method, call: [nm_node]}
  shuffler.NodeShuffler.add_node: {kind: method, call: [node]}
  shuffler.NodeShuffler.classifier: {kind: attribute}
  shuffler.NodeShuffler.delete_nm_node: {kind: method, call: [nm_node]}
  shuffler.NodeShuffler.delete_node: {kind: method, call: [node]}
  shuffler.NodeShuffler.election: {kind: attribute}
  shuffler.NodeShuffler.leading: {kind: attribute}
  shuffler.NodeShuffler.machines: {kind: attribute}
  shuffler.NodeShuffler.maintainer: {kind: attribute}
  shuffler.NodeShuffler.metrics: {kind: attribute}
  shuffler.NodeShuffler.policy: {kind: attribute}
  shuffler.NodeShuffler.problem: {kind: attribute}
  shuffler.NodeShuffler.queue: {kind: attribute}
  shuffler.NodeShuffler.rebalance_scheduler_nodes: {kind: async method, call: []}
  shuffler.NodeShuffler.reporter: {kind: attribute}
  shuffler.NodeShuffler.run: {kind: async method, call: []}
  shuffler.NodeShuffler.schedulers: {kind: attribute}
  shuffler.NodeShuffler.settings: {kind: attribute}
  shuffler.NodeShuffler.summary: {kind: method, call: []}
  shuffler.NodeShuffler.sync_up_node_and_cnr: {kind: async method, call: []}
  shuffler.NodeShuffler.update_nm_node: {kind: method, call: [old, new]}
  shuffler.NodeShuffler.update_node: {kind: method, call: [old, new]}
  shuffler.NodeToBeProcessed: {kind: class, call: [name, reason, under_way=False]}
  shuffler.NodeToBeProcessed.name: {kind: attribute}
  shuffler.NodeToBeProcessed.reason: {kind: attribute}
  shuffler.NodeToBeProcessed.throttled: {kind: attribute}
  shuffler.NodeToBeProcessed.under_way: {kind: attribute}
  shuffler.Settings: {kind: class, call: ['*', scheduler_timeout=120, require_heartbeat=False, settle=1, rebalance_delay=0, config=None, tolerance=None, spread_by=(), concurrency=16, max_moves_per_second=100, dry_run=False, watch_timeout=120, drain_delay=2, handoff_timeout=30, max_unavailable=10%, leader_elect=True, leader_elect_namespace=None, leader_elect_lease_duration=15, leader_elect_renew_deadline=10, leader_elect_retry_period=2]}
  shuffler.Settings.concurrency: {kind: attribute}
  shuffler.Settings.config: {kind: attribute}
  shuffler.Settings.drain_delay: {kind: attribute}
  shuffler.Settings.dry_run: {kind: attribute}
  shuffler.Settings.handoff_timeout: {kind: attribute}
  shuffler.Settings.leader_elect: {kind: attribute}
  shuffler.Settings.leader_elect_lease_duration: {kind: attribute}
  shuffler.Settings.leader_elect_namespace: {kind: attribute}
  shuffler.Settings.leader_elect_renew_deadline: {kind: attribute}
  shuffler.Settings.leader_elect_retry_period: {kind: attribute}
  shuffler.Settings.max_moves_per_second: {kind: attribute}
  shuffler.Settings.max_unavailable: {kind: attribute}
  shuffler.Settings.rebalance_delay: {kind: attribute}
  shuffler.Settings.require_heartbeat: {kind: attribute}
  shuffler.Settings.scheduler_timeout: {kind: attribute}
  shuffler.Settings.settle: {kind: attribute}
  shuffler.Settings.spread_by: {kind: attribute}
  shuffler.Settings.tolerance: {kind: attribute}
  shuffler.Settings.watch_timeout: {kind: attribute}
  shuffler.keys.ANSWERS: {value: [nodeshuffler.io/reserved, nodeshuffler.io/refused, nodeshuffler.io/released]}
  shuffler.keys.HANDOFF: {value: nodeshuffler.io/handoff}
  shuffler.keys.LABEL: {value: nodeshuffler.io/scheduler}
  shuffler.keys.LAST_MOVE: {value: nodeshuffler.io/last-move}
  shuffler.keys.OWNER: {value: godel.bytedance.com/scheduler-name}
  shuffler.keys.PAUSED: {value: nodeshuffler.io/paused}
  shuffler.keys.PIN: {value: nodeshuffler.io/pin}
  shuffler.keys.PROTOCOL_ANNOTATIONS: {value: [godel.bytedance.com/scheduler-name, nodeshuffler.io/last-move, nodeshuffler.io/handoff, nodeshuffler.io/reserved, nodeshuffler.io/refused, nodeshuffler.io/released]}
  shuffler.keys.REFUSED: {value: nodeshuffler.io/refused}
  shuffler.keys.RELEASED: {value: nodeshuffler.io/released}
  shuffler.keys.RESERVED: {value: nodeshuffler.io/reserved}
  shuffler.keys.WRITTEN_ANNOTATIONS: {value: [godel.bytedance.com/scheduler-name, nodeshuffler.io/last-move, nodeshuffler.io/handoff]}
  shuffler.kube.client.Client: {kind: class, call: [transport, timeout=30]}
  shuffler.kube.http.connect: {kind: function, call: [kubeconfig=None, context=None, '*', on_response=None]}
  shuffler.new_command: {kind: function, call: ['*args']}
  shuffler.objects.HandoffMode: {kind: class, bases: [str]}
  shuffler.objects.HandoffMode.ACKNOWLEDGE: {value: Acknowledge}
  shuffler.objects.HandoffMode.DRAIN: {value: Drain}
  shuffler.objects.HandoffMode.IMMEDIATE: {value: Immediate}
  shuffler.objects.Kind: {kind: class, bases: [str]}
  shuffler.objects.Kind.CNR: {value: CustomNodeResource}
  shuffler.objects.Kind.NM_NODE: {value: NMNode}
  shuffler.objects.Kind.NODE: {value: Node}
  shuffler.objects.LeaseReference: {kind: class, call: [namespace, name]}
  shuffler.objects.LeaseReference.name: {kind: attribute}
  shuffler.objects.LeaseReference.namespace: {kind: attribute}
  shuffler.participant.BindRefusedError: {kind: class, bases: [shuffler.participant.ShufflerError, Exception]}
  shuffler.participant.BindUnknownError: {kind: class, bases: [shuffler.participant.ShufflerError, Exception]}
  shuffler.participant.InputError: {kind: class, bases: [shuffler.participant.ShufflerError, Exception]}
  shuffler.participant.Node: {kind: class, bases: [shuffler.Node, shuffler.plugins.Node], call: [name, uid='', version='', 'labels={}', 'annotations={}', kind=Node, capacity=None, schedulable=None, 'spec={}', 'allocatable={}']}
  shuffler.participant.Node.allocatable: {kind: attribute}
  shuffler.participant.Node.annotations: {kind: attribute}
  shuffler.participant.Node.capacity: {kind: attribute}
  shuffler.participant.Node.foreign_labels: {kind: attribute}
  shuffler.participant.Node.kind: {kind: attribute}
  shuffler.participant.Node.labels: {kind: attribute}
  shuffler.participant.Node.name: {kind: attribute}
  shuffler.participant.Node.owner: {kind: attribute}
  shuffler.participant.Node.schedulable: {kind: attribute}
  shuffler.participant.Node.spec: {kind: attribute}
  shuffler.participant.Node.uid: {kind: attribute}
  shuffler.participant.Node.version: {kind: attribute}
  shuffler.participant.Partition: {kind: class, call: [client, ownership, scheduler_name, spawn]}
  shuffler.participant.Partition.bind: {kind: async method, call: [pod, node]}
  shuffler.participant.Partition.guard: {kind: method, call: [pod, node]}
  shuffler.participant.Partition.nodes: {kind: attribute}
  shuffler.participant.Partition.pending_pods: {kind: async method, call: []}
  shuffler.participant.Partition.pods: {kind: method, call: [node]}
  shuffler.participant.Partition.problem: {kind: attribute}
  shuffler.participant.Partition.refresh: {kind: async method, call: [node]}
  shuffler.participant.Pod: {kind: class, call: [name, uid='', version='', 'labels={}', 'annotations={}', namespace='', 'spec={}', deleting=False]}
  shuffler.participant.Pod.annotations: {kind: attribute}
  shuffler.participant.Pod.deleting: {kind: attribute}
  shuffler.participant.Pod.labels: {kind: attribute}
  shuffler.participant.Pod.name: {kind: attribute}
  shuffler.participant.Pod.namespace: {kind: attribute}
  shuffler.participant.Pod.node: {kind: attribute}
  shuffler.participant.Pod.spec: {kind: attribute}
  shuffler.participant.Pod.uid: {kind: attribute}
  shuffler.participant.Pod.version: {kind: attribute}
  shuffler.participant.ShufflerError: {kind: class, bases: [Exception]}
  shuffler.participant.participate: {kind: function, call: [name, '*', spec=None, accept=<function>, kubeconfig=None, context=None]}
  shuffler.plugins.Assign: {kind: class, call: [scheduler, reason]}
  shuffler.plugins.Assign.reason: {kind: attribute}
  shuffler.plugins.Assign.scheduler: {kind: attribute}
  shuffler.plugins.Candidate: {kind: class, call: [scheduler, score]}
  shuffler.plugins.Candidate.scheduler: {kind: attribute}
  shuffler.plugins.Candidate.score: {kind: attribute}
  shuffler.plugins.Decision: {kind: class, call: [asked=(), group=<object>, 'scores={}', 'refusals={}', 'trace=[]', failure=None]}
  shuffler.plugins.Decision.asked: {kind: attribute}
  shuffler.plugins.Decision.complete: {kind: attribute}
  shuffler.plugins.Decision.failure: {kind: attribute}
  shuffler.plugins.Decision.group: {kind: attribute}
  shuffler.plugins.Decision.refusals: {kind: attribute}
  shuffler.plugins.Decision.scores: {kind: attribute}
  shuffler.plugins.Decision.trace: {kind: attribute}
  shuffler.plugins.Hold: {kind: class, call: [reason, timeout=30]}
  shuffler.plugins.Hold.reason: {kind: attribute}
  shuffler.plugins.Hold.timeout: {kind: attribute}
  shuffler.plugins.LeaveAlone: {kind: class, call: [reason]}
  shuffler.plugins.LeaveAlone.reason: {kind: attribute}
  shuffler.plugins.Node: {kind: class, call: [name, uid='', version='', 'labels={}', 'annotations={}', kind=Node, capacity=None, schedulable=None]}
  shuffler.plugins.Node.annotations: {kind: attribute}
  shuffler.plugins.Node.capacity: {kind: attribute}
  shuffler.plugins.Node.foreign_labels: {kind: attribute}
  shuffler.plugins.Node.kind: {kind: attribute}
  shuffler.plugins.Node.labels: {kind: attribute}
  shuffler.plugins.Node.name: {kind: attribute}
  shuffler.plugins.Node.owner: {kind: attribute}
  shuffler.plugins.Node.schedulable: {kind: attribute}
  shuffler.plugins.Node.uid: {kind: attribute}
  shuffler.plugins.Node.version: {kind: attribute}
  shuffler.plugins.Only: {kind: class, call: [schedulers, reason]}
  shuffler.plugins.Only.reason: {kind: attribute}
  shuffler.plugins.Only.schedulers: {kind: attribute}
  shuffler.plugins.Override: {kind: class, call: [result]}
  shuffler.plugins.Override.result: {kind: attribute}
  shuffler.plugins.Plugin: {kind: class}
  shuffler.plugins.Plugin.filter: {kind: method, call: [node, scheduler]}
  shuffler.plugins.Plugin.permit: {kind: method, call: [node, scheduler]}
  shuffler.plugins.Plugin.pool: {kind: method, call: [node]}
  shuffler.plugins.Plugin.post_bind: {kind: method, call: [node, scheduler]}
  shuffler.plugins.Plugin.post_filter: {kind: method, call: [node, refusals]}
  shuffler.plugins.Plugin.pre_filter: {kind: method, call: [node, schedulers]}
  shuffler.plugins.Plugin.reads: {kind: method, call: [schedulers]}
  shuffler.plugins.Plugin.reserve: {kind: method, call: [node, scheduler]}
  shuffler.plugins.Plugin.score: {kind: method, call: [node, scheduler]}
  shuffler.plugins.Plugin.select: {kind: method, call: [node, candidates]}
  shuffler.plugins.Plugin.unreserve: {kind: method, call: [node, scheduler]}
  shuffler.plugins.Reads: {kind: class, call: [labels=(), annotations=(), capacity=False, schedulable=False]}
  shuffler.plugins.Reads.annotations: {kind: attribute}
  shuffler.plugins.Reads.capacity: {kind: attribute}
  shuffler.plugins.Reads.labels: {kind: attribute}
  shuffler.plugins.Reads.schedulable: {kind: attribute}
  shuffler.plugins.Refuse: {kind: class, call: [reason]}
  shuffler.plugins.Refuse.reason: {kind: attribute}
  shuffler.plugins.Scheduler: {kind: class, call: [name, uid='', version='', 'labels={}', 'annotations={}', spec=<object>, problem=None, last_update=None, created=None, deleting=False]}
  shuffler.plugins.Scheduler.annotations: {kind: attribute}
  shuffler.plugins.Scheduler.created: {kind: attribute}
  shuffler.plugins.Scheduler.deleting: {kind: attribute}
  shuffler.plugins.Scheduler.draining: {kind: attribute}
  shuffler.plugins.Scheduler.filled_from: {kind: method, call: [defaults]}
  shuffler.plugins.Scheduler.handoff: {kind: attribute}
  shuffler.plugins.Scheduler.invalid: {kind: attribute}
  shuffler.plugins.Scheduler.labels: {kind: attribute}
  shuffler.plugins.Scheduler.last_update: {kind: attribute}
  shuffler.plugins.Scheduler.name: {kind: attribute}
  shuffler.plugins.Scheduler.problem: {kind: attribute}
  shuffler.plugins.Scheduler.scheduler_name: {kind: attribute}
  shuffler.plugins.Scheduler.spec: {kind: attribute}
  shuffler.plugins.Scheduler.uid: {kind: attribute}
  shuffler.plugins.Scheduler.version: {kind: attribute}
  shuffler.plugins.Scheduler.weight: {kind: attribute}
  shuffler.plugins.SchedulerSpec: {kind: class, call: [weight=None, node_selector=None, lease=None, label_nodes=None, scheduler_name=None, handoff=None]}
  shuffler.plugins.SchedulerSpec.filled_from: {kind: method, call: [defaults]}
  shuffler.plugins.SchedulerSpec.handoff: {kind: attribute}
  shuffler.plugins.SchedulerSpec.label_nodes: {kind: attribute}
  shuffler.plugins.SchedulerSpec.lease: {kind: attribute}
  shuffler.plugins.SchedulerSpec.node_selector: {kind: attribute}
  shuffler.plugins.SchedulerSpec.scheduler_name: {kind: attribute}
  shuffler.plugins.SchedulerSpec.weight: {kind: attribute}
  shuffler.plugins.Step: {kind: class, bases: [tuple], call: [plugin, point, scheduler, verdict, score=None, override=None, failed=False]}
  shuffler.plugins.Step.failed: {kind: attribute}
  shuffler.plugins.Step.override: {kind: attribute}
  shuffler.plugins.Step.plugin: {kind: attribute}
  shuffler.plugins.Step.point: {kind: attribute}
  shuffler.plugins.Step.scheduler: {kind: attribute}
  shuffler.plugins.Step.score: {kind: attribute}
  shuffler.plugins.Step.verdict: {kind: attribute}
  shuffler.plugins.decide: {kind: function, call: [node, schedulers, '*args']}
  shuffler.plugins.registry.Registry: {kind: class, call: ['plugins={}', 'extenders={}']}
  shuffler.reporting.metrics.Metrics: {kind: class, call: []}
  shuffler.reporting.metrics.QueueMetrics: {kind: class, call: [registry=None]}
  shuffler.reporting.summary.Summary: {kind: class, call: [partitions, unowned, imbalance, balanced=True, unplaceable=0, waiting_for_plugins=False, paused=False, 'causes={}']}
  shuffler.reporting.summary.Summary.balanced: {kind: attribute}
  shuffler.reporting.summary.Summary.causes: {kind: attribute}
  shuffler.reporting.summary.Summary.imbalance: {kind: attribute}
  shuffler.reporting.summary.Summary.partitions: {kind: attribute}
  shuffler.reporting.summary.Summary.paused: {kind: attribute}
  shuffler.reporting.summary.Summary.unowned: {kind: attribute}
  shuffler.reporting.summary.Summary.unplaceable: {kind: attribute}
  shuffler.reporting.summary.Summary.waiting_for_plugins: {kind: attribute}
  shuffler.sandbox.Binaries: {kind: class, call: [etcd, kube_apiserver, kubectl]}
  shuffler.sandbox.Binaries.etcd: {kind: attribute}
  shuffler.sandbox.Binaries.kube_apiserver: {kind: attribute}
  shuffler.sandbox.Binaries.kubectl: {kind: attribute}
  shuffler.sandbox.CRDS: {}
  shuffler.sandbox.ControlPlane: {kind: class, call: [binaries=None, '*', apiserver_flags=()]}
  shuffler.sandbox.ControlPlane.__enter__: {kind: method, call: []}
  shuffler.sandbox.ControlPlane.__exit__: {kind: method, call: ['*args']}
  shuffler.sandbox.ControlPlane.binaries: {kind: attribute}
  shuffler.sandbox.ControlPlane.ca_file: {kind: attribute}
  shuffler.sandbox.ControlPlane.directory: {kind: attribute}
  shuffler.sandbox.ControlPlane.etcd_url: {kind: attribute}
  shuffler.sandbox.ControlPlane.install_crds: {kind: method, call: ['*', optional=True]}
  shuffler.sandbox.ControlPlane.kill_apiserver: {kind: method, call: []}
  shuffler.sandbox.ControlPlane.kubeconfig: {kind: attribute}
  shuffler.sandbox.ControlPlane.kubectl: {kind: method, call: ['*args', stdin='']}
  shuffler.sandbox.ControlPlane.port: {kind: attribute}
  shuffler.sandbox.ControlPlane.start_apiserver: {kind: method, call: []}
  shuffler.sandbox.ControlPlane.stop_apiserver: {kind: method, call: []}
  shuffler.sandbox.ControlPlane.token: {kind: attribute}
  shuffler.sandbox.ControlPlane.url: {kind: attribute}
  shuffler.sandbox.ControlPlane.write_kubeconfig: {kind: method, call: [path, '*', token=None, server=None]}
  shuffler.sandbox.OPTIONAL_CRDS: {}
  shuffler.sandbox.Process: {kind: class, call: [command, log, env=None]}
  shuffler.sandbox.Process.kill: {kind: method, call: []}
  shuffler.sandbox.Process.last_line: {kind: method, call: []}
  shuffler.sandbox.Process.output: {kind: method, call: []}
  shuffler.sandbox.Process.pid: {kind: attribute}
  shuffler.sandbox.Process.returncode: {kind: attribute}
  shuffler.sandbox.Process.signal: {kind: method, call: [number]}
  shuffler.sandbox.Process.terminate: {kind: method, call: [grace=20]}
  shuffler.sandbox.Process.wait: {kind: method, call: [timeout]}
  shuffler.sandbox.conda_program: {kind: function, call: [package, program, progress=None]}
  shuffler.sandbox.demo.run_demo: {kind: function, call: ['*', nodes, keep, config, kube_scheduler, registry]}
  shuffler.sandbox.free_port: {kind: function, call: []}
  shuffler.sandbox.kubernetes_binaries: {kind: function, call: [progress=None]}
  shuffler.sandbox.node_body: {kind: function, call: [name, '*', labels=None, annotations=None, full_size=False]}
  shuffler.selector.LabelSelector: {kind: class, call: ['match_labels={}', match_expressions=()]}
  shuffler.selector.LabelSelector.keys: {kind: attribute}
  shuffler.selector.LabelSelector.match_expressions: {kind: attribute}
  shuffler.selector.LabelSelector.match_labels: {kind: attribute}
  shuffler.selector.LabelSelector.matches: {kind: method, call: [labels]}
  shuffler.units.NodeCount: {kind: class, call: [amount, percent]}
  shuffler.units.NodeCount.of: {kind: method, call: [total]}
  shuffler.units.NodeCount.parse: {kind: function, call: [text]}
  shuffler.with_plugin: {kind: function, call: [name, factory]}
  shuffler.with_plugin_extenders: {kind: function, call: [name, '*args']}

commands:
  shuffler: {call: []}
  shuffler --version: {type: flag, default: false}
  shuffler cleanup: {call: []}
  shuffler cleanup --context: {type: text, default: null, variable: SHUFFLER_CONTEXT}
  shuffler cleanup --dry-run: {type: flag, default: false}
  shuffler cleanup --keep-owner: {type: flag, default: false}
  shuffler cleanup --kubeconfig: {type: text, default: null, variable: SHUFFLER_KUBECONFIG}
  shuffler cleanup --leader-elect-namespace: {type: text, default: null, variable: SHUFFLER_LEADER_ELECT_NAMESPACE}
  shuffler cleanup --yes: {type: flag, default: false}
  shuffler cleanup -y: {type: flag, default: false}
  shuffler demo: {call: []}
  shuffler demo --config: {type: text, default: null}
  shuffler demo --keep: {type: flag, default: false}
  shuffler demo --kube-scheduler: {type: flag, default: false}
  shuffler demo --nodes: {type: integer range, default: 200}
  shuffler explain: {call: [node]}
  shuffler explain --config: {type: text, default: null, variable: SHUFFLER_CONFIG}
  shuffler explain --context: {type: text, default: null, variable: SHUFFLER_CONTEXT}
  shuffler explain --filename: {type: text, default: null, repeatable: true}
  shuffler explain --kubeconfig: {type: text, default: null, variable: SHUFFLER_KUBECONFIG}
  shuffler explain --leader-elect-namespace: {type: text, default: null, variable: SHUFFLER_LEADER_ELECT_NAMESPACE}
  shuffler explain --output: {type: choice, default: table, choices: [table, json]}
  shuffler explain --require-heartbeat: {type: flag, default: false, variable: SHUFFLER_REQUIRE_HEARTBEAT}
  shuffler explain --scheduler-timeout: {type: duration, default: 2m, variable: SHUFFLER_SCHEDULER_TIMEOUT}
  shuffler explain --spread-by: {type: key, default: null, repeatable: true, variable: SHUFFLER_SPREAD_BY}
  shuffler explain --tolerance: {type: n|n%, default: null, variable: SHUFFLER_TOLERANCE}
  shuffler explain -f: {type: text, default: null, repeatable: true}
  shuffler explain -o: {type: choice, default: table, choices: [table, json]}
  shuffler pause: {call: []}
  shuffler pause --all: {type: flag, default: false}
  shuffler pause --context: {type: text, default: null, variable: SHUFFLER_CONTEXT}
  shuffler pause --kubeconfig: {type: text, default: null, variable: SHUFFLER_KUBECONFIG}
  shuffler pause --leader-elect-namespace: {type: text, default: null, variable: SHUFFLER_LEADER_ELECT_NAMESPACE}
  shuffler plan: {call: []}
  shuffler plan --add-scheduler: {type: text, default: null, repeatable: true}
  shuffler plan --config: {type: text, default: null, variable: SHUFFLER_CONFIG}
  shuffler plan --context: {type: text, default: null, variable: SHUFFLER_CONTEXT}
  shuffler plan --filename: {type: text, default: null, repeatable: true}
  shuffler plan --kubeconfig: {type: text, default: null, variable: SHUFFLER_KUBECONFIG}
  shuffler plan --leader-elect-namespace: {type: text, default: null, variable: SHUFFLER_LEADER_ELECT_NAMESPACE}
  shuffler plan --output: {type: choice, default: table, choices: [table, json]}
  shuffler plan --remove-scheduler: {type: text, default: null, repeatable: true}
  shuffler plan --require-heartbeat: {type: flag, default: false, variable: SHUFFLER_REQUIRE_HEARTBEAT}
  shuffler plan --scheduler-timeout: {type: duration, default: 2m, variable: SHUFFLER_SCHEDULER_TIMEOUT}
  shuffler plan --spread-by: {type: key, default: null, repeatable: true, variable: SHUFFLER_SPREAD_BY}
  shuffler plan --tolerance: {type: n|n%, default: null, variable: SHUFFLER_TOLERANCE}
  shuffler plan --weight: {type: text, default: null, repeatable: true}
  shuffler plan -f: {type: text, default: null, repeatable: true}
  shuffler plan -o: {type: choice, default: table, choices: [table, json]}
  shuffler resume: {call: []}
  shuffler resume --context: {type: text, default: null, variable: SHUFFLER_CONTEXT}
  shuffler resume --kubeconfig: {type: text, default: null, variable: SHUFFLER_KUBECONFIG}
  shuffler resume --leader-elect-namespace: {type: text, default: null, variable: SHUFFLER_LEADER_ELECT_NAMESPACE}
  shuffler run: {call: []}
  shuffler run --concurrency: {type: integer range, default: 16, variable: SHUFFLER_CONCURRENCY}
  shuffler run --config: {type: text, default: null, variable: SHUFFLER_CONFIG}
  shuffler run --context: {type: text, default: null, variable: SHUFFLER_CONTEXT}
  shuffler run --drain-delay: {type: duration, default: 2s, variable: SHUFFLER_DRAIN_DELAY}
  shuffler run --dry-run: {type: flag, default: false, variable: SHUFFLER_DRY_RUN}
  shuffler run --handoff-timeout: {type: duration, default: 30s, variable: SHUFFLER_HANDOFF_TIMEOUT}
  shuffler run --kubeconfig: {type: text, default: null, variable: SHUFFLER_KUBECONFIG}
  shuffler run --leader-elect: {type: flag, default: true, variable: SHUFFLER_LEADER_ELECT}
  shuffler run --leader-elect-lease-duration: {type: duration, default: 15s, variable: SHUFFLER_LEADER_ELECT_LEASE_DURATION}
  shuffler run --leader-elect-namespace: {type: text, default: null, variable: SHUFFLER_LEADER_ELECT_NAMESPACE}
  shuffler run --leader-elect-renew-deadline: {type: duration, default: 10s, variable: SHUFFLER_LEADER_ELECT_RENEW_DEADLINE}
  shuffler run --leader-elect-retry-period: {type: duration, default: 2s, variable: SHUFFLER_LEADER_ELECT_RETRY_PERIOD}
  shuffler run --log-format: {type: choice, default: text, choices: [text, json], variable: SHUFFLER_LOG_FORMAT}
  shuffler run --log-level: {type: choice, default: info, choices: [debug, info, warning, error], variable: SHUFFLER_LOG_LEVEL}
  shuffler run --max-moves-per-second: {type: n|unlimited, default: '100', variable: SHUFFLER_MAX_MOVES_PER_SECOND}
  shuffler run --max-unavailable: {type: n|n%, default: 10%, variable: SHUFFLER_MAX_UNAVAILABLE}
  shuffler run --metrics-address: {type: 'host:port', default: '127.0.0.1:8080', variable: SHUFFLER_METRICS_ADDRESS}
  shuffler run --no-leader-elect: {negates: --leader-elect}
  shuffler run --rebalance-delay: {type: duration, default: 0s, variable: SHUFFLER_REBALANCE_DELAY}
  shuffler run --require-heartbeat: {type: flag, default: false, variable: SHUFFLER_REQUIRE_HEARTBEAT}
  shuffler run --scheduler-timeout: {type: duration, default: 2m, variable: SHUFFLER_SCHEDULER_TIMEOUT}
  shuffler run --settle: {type: duration, default: 1s, variable: SHUFFLER_SETTLE}
  shuffler run --spread-by: {type: key, default: null, repeatable: true, variable: SHUFFLER_SPREAD_BY}
  shuffler run --tolerance: {type: n|n%, default: null, variable: SHUFFLER_TOLERANCE}
  shuffler run --ui-address: {type: 'host:port', default: null, variable: SHUFFLER_UI_ADDRESS}
  shuffler run --watch-timeout: {type: duration, default: 2m, variable: SHUFFLER_WATCH_TIMEOUT}
  shuffler scheduler-config: {call: [name]}
  shuffler scheduler-config --image: {type: text, default: 'registry.k8s.io/kube-scheduler:v1.34.3'}
  shuffler scheduler-config --namespace: {type: text, default: kube-system}
  shuffler scheduler-config --only: {type: choice, default: null, choices: [config]}
  shuffler scheduler-config -n: {type: text, default: kube-system}
  shuffler status: {call: []}
  shuffler status --config: {type: text, default: null, variable: SHUFFLER_CONFIG}
  shuffler status --context: {type: text, default: null, variable: SHUFFLER_CONTEXT}
  shuffler status --kubeconfig: {type: text, default: null, variable: SHUFFLER_KUBECONFIG}
  shuffler status --leader-elect-namespace: {type: text, default: null, variable: SHUFFLER_LEADER_ELECT_NAMESPACE}
  shuffler status --output: {type: choice, default: table, choices: [table, json]}
  shuffler status --require-heartbeat: {type: flag, default: false, variable: SHUFFLER_REQUIRE_HEARTBEAT}
  shuffler status --scheduler-timeout: {type: duration, default: 2m, variable: SHUFFLER_SCHEDULER_TIMEOUT}
  shuffler status --spread-by: {type: key, default: null, repeatable: true, variable: SHUFFLER_SPREAD_BY}
  shuffler status --tolerance: {type: n|n%, default: null, variable: SHUFFLER_TOLERANCE}
  shuffler status -o: {type: choice, default: table, choices: [table, json]}

chart:
  affinity: {type: object}
  createNamespace: {type: boolean, default: true}
  extraArgs: {type: array}
  image: {type: object}
  image.pullPolicy: {type: string, default: IfNotPresent}
  image.repository: {type: string, default: registry.invalid/node-shuffler}
  image.tag: {type: string}
  imagePullSecrets: {type: array}
  monitoring: {type: object}
  monitoring.enabled: {type: boolean, default: false}
  monitoring.labels: {type: object}
  namespace: {type: string, default: ''}
  nodeSelector: {type: object}
  nodeSelector.kubernetes.io/os: {type: string, default: linux}
  policy: {type: object}
  priorityClassName: {type: string, default: system-cluster-critical}
  rebalanceDelay: {type: string, default: 30s}
  replicas: {type: number, default: 2}
  resources: {type: object}
  resources.limits: {type: object}
  resources.limits.memory: {type: string}
  resources.requests: {type: object}
  resources.requests.cpu: {type: string}
  resources.requests.memory: {type: string}
  tolerations: {type: array}

metrics:
  leader_election_master_status: {type: gauge, labels: [name], label name: [node-shuffler]}
  process_cpu_seconds_total: {type: counter, labels: []}
  process_max_fds: {type: gauge, labels: []}
  process_open_fds: {type: gauge, labels: []}
  process_resident_memory_bytes: {type: gauge, labels: []}
  process_start_time_seconds: {type: gauge, labels: []}
  process_virtual_memory_bytes: {type: gauge, labels: []}
  rest_client_requests_total: {type: counter, labels: [code, host, method]}
  shuffler_convergence_seconds: {type: histogram, labels: [le]}
  shuffler_handoffs_total: {type: counter, labels: [result], label result: [aborted, committed, forced, refused, timeout]}
  shuffler_imbalance_nodes: {type: gauge, labels: []}
  shuffler_moves_total: {type: counter, labels: [reason, result], label reason: [AnnotationMismatch, InactiveScheduler, NoSchedulerName, NotEligible, TooManyNodesInThisPartition], label result: [conflict, error, success]}
  shuffler_partition_nodes: {type: gauge, labels: [scheduler]}
  shuffler_partition_target_nodes: {type: gauge, labels: [scheduler]}
  shuffler_paused: {type: gauge, labels: []}
  shuffler_planning_seconds: {type: histogram, labels: [le]}
  shuffler_plugin_failures_total: {type: counter, labels: [plugin]}
  shuffler_policy_last_reload_successful: {type: gauge, labels: []}
  shuffler_rebalances_total: {type: counter, labels: []}
  shuffler_schedulers: {type: gauge, labels: [state], label state: [active, draining, inactive, unknown]}
  shuffler_tasks: {type: gauge, labels: []}
  shuffler_unowned_nodes: {type: gauge, labels: []}
  shuffler_unplaceable_nodes: {type: gauge, labels: []}
  workqueue_adds_total: {type: counter, labels: [name], label name: [nodes]}
  workqueue_depth: {type: gauge, labels: [name], label name: [nodes]}
  workqueue_longest_running_processor_seconds: {type: gauge, labels: [name], label name: [nodes]}
  workqueue_queue_duration_seconds: {type: histogram, labels: [le, name], label name: [nodes]}
  workqueue_retries_total: {type: counter, labels: [name], label name: [nodes]}
  workqueue_unfinished_work_seconds: {type: gauge, labels: [name], label name: [nodes]}
  workqueue_work_duration_seconds: {type: histogram, labels: [le, name], label name: [nodes]}

routes:
  GET /: {status: 200, type: text/html}
  'GET /api/cell?pool&owner': {status: 200, type: application/json}
  'GET /api/decision?number': {status: 200, type: application/json}
  GET /api/node: {status: 400, type: application/json}
  'GET /api/node?name': {status: 200, type: application/json}
  GET /api/overview: {status: 200, type: application/json}
  'GET /api/plan?add': {status: 200, type: application/json}
  'GET /api/plan?remove': {status: 200, type: application/json}
  'GET /api/plan?weight': {status: 200, type: application/json}
  'GET /api/search?q': {status: 200, type: application/json}
  GET /detail.js: {status: 200, type: text/javascript}
  GET /dom.js: {status: 200, type: text/javascript}
  GET /healthz: {status: 200, type: text/plain}
  GET /icon.svg: {status: 200, type: image/svg+xml}
  GET /map.js: {status: 200, type: text/javascript}
  GET /metrics: {status: 200, type: text/plain}
  GET /page.js: {status: 200, type: text/javascript}
  GET /readyz: {status: 200, type: text/plain}
  GET /style.css: {status: 200, type: text/css}

json:
  'GET /api/cell?pool&owner .[]': {type: string}
  'GET /api/decision?number .node': {type: string}
  'GET /api/decision?number .schedulers': {type: array}
  'GET /api/decision?number .schedulers[]': {type: object}
  'GET /api/decision?number .schedulers[].eligible': {type: boolean}
  'GET /api/decision?number .schedulers[].scheduler': {type: string}
  'GET /api/decision?number .schedulers[].score': {type: number}
  'GET /api/decision?number .schedulers[].state': {type: string}
  'GET /api/decision?number .schedulers[].verdicts': {type: object}
  'GET /api/decision?number .schedulers[].verdicts.NodeSelector': {type: string}
  'GET /api/decision?number .schedulers[].verdicts.Pin': {type: string}
  'GET /api/decision?number .schedulers[].verdicts.tests.released.plugin:Prefer': {type: string}
  'GET /api/decision?number .trace': {type: array}
  'GET /api/decision?number .trace[]': {type: object}
  'GET /api/decision?number .trace[].failed': {type: boolean}
  'GET /api/decision?number .trace[].override': {}
  'GET /api/decision?number .trace[].plugin': {type: string}
  'GET /api/decision?number .trace[].point': {type: string}
  'GET /api/decision?number .trace[].scheduler': {type: string}
  'GET /api/decision?number .trace[].score': {type: number}
  'GET /api/decision?number .trace[].verdict': {type: string}
  GET /api/node .error: {type: string}
  'GET /api/node?name .conclusion': {type: string}
  'GET /api/node?name .handoff': {type: object}
  'GET /api/node?name .handoff.from': {type: string}
  'GET /api/node?name .handoff.id': {type: string}
  'GET /api/node?name .handoff.phase': {type: string}
  'GET /api/node?name .handoff.to': {type: string}
  'GET /api/node?name .lastMove': {type: object}
  'GET /api/node?name .lastMove.cause': {type: string}
  'GET /api/node?name .lastMove.from': {type: string}
  'GET /api/node?name .lastMove.reason': {type: string}
  'GET /api/node?name .lastMove.time': {type: string}
  'GET /api/node?name .movesTo': {type: string}
  'GET /api/node?name .node': {type: string}
  'GET /api/node?name .owner': {type: string}
  'GET /api/node?name .pool': {type: string}
  'GET /api/node?name .schedulers': {type: array}
  'GET /api/node?name .schedulers[]': {type: object}
  'GET /api/node?name .schedulers[].eligible': {type: boolean}
  'GET /api/node?name .schedulers[].scheduler': {type: string}
  'GET /api/node?name .schedulers[].score': {type: number}
  'GET /api/node?name .schedulers[].state': {type: string}
  'GET /api/node?name .schedulers[].verdicts': {type: object}
  'GET /api/node?name .schedulers[].verdicts.NodeSelector': {type: string}
  'GET /api/node?name .schedulers[].verdicts.Pin': {type: string}
  'GET /api/node?name .schedulers[].verdicts.tests.released.plugin:Prefer': {type: string}
  'GET /api/node?name .trace': {type: array}
  'GET /api/node?name .trace[]': {type: object}
  'GET /api/node?name .trace[].failed': {type: boolean}
  'GET /api/node?name .trace[].override': {}
  'GET /api/node?name .trace[].plugin': {type: string}
  'GET /api/node?name .trace[].point': {type: string}
  'GET /api/node?name .trace[].scheduler': {type: string}
  'GET /api/node?name .trace[].score': {type: number}
  'GET /api/node?name .trace[].verdict': {type: string}
  GET /api/overview .decisions: {type: array}
  'GET /api/overview .decisions[]': {type: object}
  'GET /api/overview .decisions[].cause': {type: string}
  'GET /api/overview .decisions[].from': {type: string}
  'GET /api/overview .decisions[].node': {type: string}
  'GET /api/overview .decisions[].number': {type: number}
  'GET /api/overview .decisions[].reason': {type: string}
  'GET /api/overview .decisions[].time': {type: string}
  'GET /api/overview .decisions[].to': {type: string}
  GET /api/overview .dryRun: {type: boolean}
  GET /api/overview .imbalance: {type: number}
  GET /api/overview .leader: {type: string}
  GET /api/overview .leading: {type: boolean}
  GET /api/overview .map: {type: array}
  'GET /api/overview .map[]': {type: object}
  'GET /api/overview .map[].arriving': {type: number}
  'GET /api/overview .map[].nodes': {type: number}
  'GET /api/overview .map[].owner': {type: string}
  'GET /api/overview .map[].pool': {type: string}
  GET /api/overview .nodes: {type: number}
  GET /api/overview .paused: {type: string}
  GET /api/overview .problem: {}
  GET /api/overview .schedulers: {type: array}
  'GET /api/overview .schedulers[]': {type: object}
  'GET /api/overview .schedulers[].description': {type: string}
  'GET /api/overview .schedulers[].heartbeatAge': {type: number}
  'GET /api/overview .schedulers[].name': {type: string}
  'GET /api/overview .schedulers[].nodes': {type: number}
  'GET /api/overview .schedulers[].state': {type: string}
  'GET /api/overview .schedulers[].target': {type: number}
  GET /api/overview .unowned: {type: number}
  'GET /api/plan?add .cause': {type: string}
  'GET /api/plan?add .moveCount': {type: number}
  'GET /api/plan?add .moves': {type: array}
  'GET /api/plan?add .moves[]': {type: object}
  'GET /api/plan?add .moves[].from': {type: string}
  'GET /api/plan?add .moves[].node': {type: string}
  'GET /api/plan?add .moves[].reason': {type: string}
  'GET /api/plan?add .moves[].to': {type: string}
  'GET /api/plan?add .pools': {type: array}
  'GET /api/plan?add .pools[]': {type: object}
  'GET /api/plan?add .pools[].nodes': {type: number}
  'GET /api/plan?add .pools[].pool': {type: string}
  'GET /api/plan?add .pools[].scheduler': {type: string}
  'GET /api/plan?add .pools[].target': {type: number}
  'GET /api/plan?add .schedulers': {type: array}
  'GET /api/plan?add .schedulers[]': {type: object}
  'GET /api/plan?add .schedulers[].name': {type: string}
  'GET /api/plan?add .schedulers[].nodes': {type: number}
  'GET /api/plan?add .schedulers[].state': {type: string}
  'GET /api/plan?add .schedulers[].target': {type: number}
  'GET /api/plan?add .stateSource': {type: string}
  'GET /api/plan?add .tolerated': {type: number}
  'GET /api/plan?add .unplaceable': {type: number}
  'GET /api/plan?add .warnings': {type: array}
  'GET /api/plan?remove .cause': {type: string}
  'GET /api/plan?remove .moveCount': {type: number}
  'GET /api/plan?remove .moves': {type: array}
  'GET /api/plan?remove .moves[]': {type: object}
  'GET /api/plan?remove .moves[].from': {type: string}
  'GET /api/plan?remove .moves[].node': {type: string}
  'GET /api/plan?remove .moves[].reason': {type: string}
  'GET /api/plan?remove .moves[].to': {type: string}
  'GET /api/plan?remove .pools': {type: array}
  'GET /api/plan?remove .pools[]': {type: object}
  'GET /api/plan?remove .pools[].nodes': {type: number}
  'GET /api/plan?remove .pools[].pool': {type: string}
  'GET /api/plan?remove .pools[].scheduler': {type: string}
  'GET /api/plan?remove .pools[].target': {type: number}
  'GET /api/plan?remove .schedulers': {type: array}
  'GET /api/plan?remove .schedulers[]': {type: object}
  'GET /api/plan?remove .schedulers[].name': {type: string}
  'GET /api/plan?remove .schedulers[].nodes': {type: number}
  'GET /api/plan?remove .schedulers[].state': {type: string}
  'GET /api/plan?remove .schedulers[].target': {type: number}
  'GET /api/plan?remove .stateSource': {type: string}
  'GET /api/plan?remove .tolerated': {type: number}
  'GET /api/plan?remove .unplaceable': {type: number}
  'GET /api/plan?remove .warnings': {type: array}
  'GET /api/plan?weight .cause': {type: string}
  'GET /api/plan?weight .moveCount': {type: number}
  'GET /api/plan?weight .moves': {type: array}
  'GET /api/plan?weight .moves[]': {type: object}
  'GET /api/plan?weight .moves[].from': {type: string}
  'GET /api/plan?weight .moves[].node': {type: string}
  'GET /api/plan?weight .moves[].reason': {type: string}
  'GET /api/plan?weight .moves[].to': {type: string}
  'GET /api/plan?weight .pools': {type: array}
  'GET /api/plan?weight .pools[]': {type: object}
  'GET /api/plan?weight .pools[].nodes': {type: number}
  'GET /api/plan?weight .pools[].pool': {type: string}
  'GET /api/plan?weight .pools[].scheduler': {type: string}
  'GET /api/plan?weight .pools[].target': {type: number}
  'GET /api/plan?weight .schedulers': {type: array}
  'GET /api/plan?weight .schedulers[]': {type: object}
  'GET /api/plan?weight .schedulers[].name': {type: string}
  'GET /api/plan?weight .schedulers[].nodes': {type: number}
  'GET /api/plan?weight .schedulers[].state': {type: string}
  'GET /api/plan?weight .schedulers[].target': {type: number}
  'GET /api/plan?weight .stateSource': {type: string}
  'GET /api/plan?weight .tolerated': {type: number}
  'GET /api/plan?weight .unplaceable': {type: number}
  'GET /api/plan?weight .warnings': {type: array}
  'GET /api/search?q .names': {type: array}
  'GET /api/search?q .names[]': {type: string}
  'GET /api/search?q .total': {type: number}
  shuffler explain .conclusion: {type: string}
  shuffler explain .handoff: {type: object}
  shuffler explain .handoff.from: {type: string}
  shuffler explain .handoff.id: {type: string}
  shuffler explain .handoff.phase: {type: string}
  shuffler explain .handoff.to: {type: string}
  shuffler explain .lastMove: {type: object}
  shuffler explain .lastMove.cause: {type: string}
  shuffler explain .lastMove.from: {type: string}
  shuffler explain .lastMove.reason: {type: string}
  shuffler explain .lastMove.time: {type: string}
  shuffler explain .movesTo: {type: string}
  shuffler explain .node: {type: string}
  shuffler explain .owner: {type: string}
  shuffler explain .pool: {type: string}
  shuffler explain .schedulers: {type: array}
  'shuffler explain .schedulers[]': {type: object}
  'shuffler explain .schedulers[].eligible': {type: boolean}
  'shuffler explain .schedulers[].scheduler': {type: string}
  'shuffler explain .schedulers[].score': {type: number}
  'shuffler explain .schedulers[].state': {type: string}
  'shuffler explain .schedulers[].verdicts': {type: object}
  'shuffler explain .schedulers[].verdicts.NodeSelector': {type: string}
  'shuffler explain .schedulers[].verdicts.Pin': {type: string}
  'shuffler explain .schedulers[].verdicts.tests.released.plugin:Prefer': {type: string}
  shuffler explain .trace: {type: array}
  'shuffler explain .trace[]': {type: object}
  'shuffler explain .trace[].failed': {type: boolean}
  'shuffler explain .trace[].override': {}
  'shuffler explain .trace[].plugin': {type: string}
  'shuffler explain .trace[].point': {type: string}
  'shuffler explain .trace[].scheduler': {type: string}
  'shuffler explain .trace[].score': {type: number}
  'shuffler explain .trace[].verdict': {type: string}
  shuffler plan .cause: {type: string}
  shuffler plan .moves: {type: array}
  'shuffler plan .moves[]': {type: object}
  'shuffler plan .moves[].from': {type: string}
  'shuffler plan .moves[].node': {type: string}
  'shuffler plan .moves[].reason': {type: string}
  'shuffler plan .moves[].to': {type: string}
  shuffler plan .pools: {type: array}
  'shuffler plan .pools[]': {type: object}
  'shuffler plan .pools[].nodes': {type: number}
  'shuffler plan .pools[].pool': {type: string}
  'shuffler plan .pools[].scheduler': {type: string}
  'shuffler plan .pools[].target': {type: number}
  shuffler plan .schedulers: {type: array}
  'shuffler plan .schedulers[]': {type: object}
  'shuffler plan .schedulers[].name': {type: string}
  'shuffler plan .schedulers[].nodes': {type: number}
  'shuffler plan .schedulers[].state': {type: string}
  'shuffler plan .schedulers[].target': {type: number}
  shuffler plan .stateSource: {type: string}
  shuffler plan .tolerated: {type: number}
  shuffler plan .unplaceable: {type: number}
  shuffler plan .warnings: {type: array}
  shuffler status .leader: {type: string}
  shuffler status .nodes: {type: number}
  shuffler status .paused: {type: string}
  shuffler status .schedulers: {type: array}
  'shuffler status .schedulers[]': {type: object}
  'shuffler status .schedulers[].name': {type: string}
  'shuffler status .schedulers[].nodes': {type: number}
  'shuffler status .schedulers[].state': {type: string}
  'shuffler status .schedulers[].target': {type: number}
  shuffler status .stateSource: {type: string}
  shuffler status .unowned: {type: number}
