// The shapes of docs/openapi.yaml.

export interface Session {
  user: string;
  cluster: boolean;
  namespace: string;
  listsAll: boolean;
  namespaces: string[];
}

export type CardState = "free" | "held" | "shared" | "reserved" | "unavailable" | "fault";

export interface CardOutline {
  state: CardState;
  percent?: number;
  holders?: string[];
}

export interface NodeOutline {
  name: string;
  product: string;
  fabric: string[];
  nvlink: boolean;
  closed: boolean;
  cards: CardOutline[];
}

export interface Fleet {
  simulated: boolean;
  runningPods: number;
  waitingWorkloads: number;
  items: NodeOutline[];
}

export interface Holder {
  namespace: string;
  pod: string;
  owner: string;
  stopping: boolean;
  user?: string;
  mig?: string;
  count?: number;
}

export interface Card {
  index: number;
  uuid: string;
  numaNode: number;
  memoryBytes: number;
  bookedBytes: number;
  fault: string;
  withheld: string;
  instanceFault?: string;
  desktop?: string;
  desktopBytes?: number;
  sharing: string;
  reservedFor: string;
  holderCount: number;
  holders: Holder[];
  slices: { profile: string; start: number; memoryBytes: number; slots: number; held: number }[];
  outsideProcesses: { pid: number; command: string; user: string }[];
}

export interface NodeDetail extends NodeOutline {
  gpus: Card[];
  links: string[];
  domains: { level: string; name: string }[];
  taints: { key: string; value?: string; effect: string }[];
  rdmaAdapters: number;
  configError: string;
  countedHolders: Holder[];
  cpu: { used: number; total: number };
  memory: { used: number; total: number };
}

export interface Quota {
  flavor: string;
  resource: string;
  used: number;
  borrowed: number;
  nominal: number;
}

export interface Queue {
  name: string;
  cohort: string;
  state: string;
  message: string;
  runningPods: number;
  waitingWorkloads: number;
  quotas: Quota[];
}

export interface Key {
  kind: string;
  namespace: string;
  name: string;
}

export interface Workload extends Key {
  user: string;
  state: string;
  reason: string;
  message: string;
  queue: string;
  gpus: string;
  evictions: number;
  created: string;
  waitingSince: string;
  started: string;
  ended: string;
  notebook?: { type: string; image: string; hardwareProfile: string; workspace: string };
  interruption?: { time: string; message: string };
  warning?: string;
  run?: string;
  pipeline?: { name: string; succeeded: number; cached: number; failed: number; open: number };
}

export interface Step {
  name: string;
  path: string;
  state: string;
  reason: string;
  message: string;
  tries: number;
  queued: string;
  started: string;
  ended: string;
  job: string;
  pod: string;
  node: string;
  gpus: string;
  cards: string;
  cachedFrom: string;
}

export interface Task {
  path: string;
  title: string;
  after: string[];
  notes: string[];
  state: string;
  message: string;
  turns: number;
  stepCount: number;
  succeeded: number;
  failed: number;
  steps: Step[];
}

export interface RunGraph {
  parameters: { name: string; value: string }[];
  tasks: Task[];
}

export interface Workloads {
  total: number;
  items: Workload[];
}

export interface WorkloadDetail extends Workload {
  podCount: number;
  pods: { name: string; state: string; node: string; cards: string; started: string }[];
  attempts: { number: number; started: string; ended: string; nodes: string; message: string }[];
  events: { time: string; reason: string; message: string; warning: boolean }[];
}

export interface Advice {
  hints: string[];
  likelyStart: string;
  after: string;
}

export interface Choice {
  value: string;
  fixed: boolean;
  options: { key: string; title: string }[];
}

export type Amount = "gpus" | "cpu" | "memory";

export interface Profile {
  name: string;
  title: string;
  description: string;
  enabled: boolean;
  gives: string[];
  limits: Partial<Record<Amount, { usual: string; least: string; most: string }>>;
  vacancy: { room: number; reason: string; message: string } | null;
}

export type NotebookType = "jupyter" | "vscode";

export interface Form extends Record<Amount | "gpuVendor" | "affinity" | "tolerations" | "workspaceSize", Choice> {
  images: Record<NotebookType, Choice>;
  allowsOtherImages: boolean;
  ampleWorkspaceBytes: number;
  volumesFixed: boolean;
  runsImages: boolean;
  profiles: Profile[];
  queues: string[];
  claims: string[];
}

export type Figure = number | null;

export interface Subject {
  name: string;
  job?: string;
  namespace?: string;
  owner?: string;
  cost?: Figure;
}

export interface JobUse extends Subject {
  gpus: number;
  gpusUsed: Figure;
  memoryBytes: Figure;
  memoryBytesHeld: Figure;
  watts: Figure;
  celsius: Figure;
  warned: boolean;
  plot: Figure[];
}

export type JobHistory =
  | { holds: false }
  | (JobUse & {
      holds: true;
      simulated: boolean;
      until: string;
      stepSeconds: number;
      compute: Figure[];
      memory: Figure[];
    });

export interface Moment {
  time: string;
  gpusHeld: number;
  gpusMeasured: number;
  gpusUsed: number;
}

export interface CardUse {
  uuid: string;
  compute: Figure;
  memoryBytes: Figure;
  watts: Figure;
  celsius: Figure;
}

export interface Use extends Moment {
  timeline: Moment[];
  jobCount: number;
  jobs: JobUse[];
  cards: CardUse[];
}

export interface Sums {
  gpuSecondsHeld: number;
  gpuSecondsUsed: number;
  gpuSecondsMeasured: number;
  gpuSecondsUnpriced: number;
  cost: number;
  idleCost: number;
}

export interface Usage {
  since: string;
  until: string;
  stepSeconds: number;
  namespace: string;
  user: string;
  simulated?: boolean;
  rows: (Sums & { name: string; namespace?: string })[];
  timeline: (Sums & { time: string })[];
  smaller: {
    name: string;
    namespace: string;
    user: string;
    model: string;
    mostMemoryBytes: number;
    mostCompute: number;
    fits: string;
    saving: Figure;
  }[];
}

export interface Alarm {
  name: string;
  query: string;
  state: string;
  message: string;
  subjects: (Subject & { state: string; since: string })[];
}
