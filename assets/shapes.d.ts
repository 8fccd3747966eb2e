// What Python sends the viewer, and what the page lends it. Only the type checker reads this file.

type Store = import("./viewer/store.js").Store;
type Cells = import("./viewer/cells.js").Cells;

// The lists and values of playground/view. Positions are code points of the output, and ranges exclude their end.

type Role = "reasoning" | "answer" | "tool_call" | "marker" | "end_of_turn" | "lost";
type Span = [start: number, end: number, role: Role, why: string];
type Boundary = [start: number, end: number, kind: string];
type Fault = [kind: string, text: string, start: number, end: number];
type Block = [text: string, html: string | null | false]; // false until the host is asked for it
type Fold = [firstBlock: number, endBlock: number, repeats: number];
type Mark = [
  step: number,
  kind: "turn" | "doubt" | "loop" | "count",
  start: number,
  end: number,
  repeats: number,
  fold: number,
];
type CellRow = [
  text: string,
  advance: number,
  extent: number,
  id: number | null,
  piece: string | null,
  forced: 0 | 1,
  probability: number | null,
  entropy: number | null,
  closerProbability: number | null,
];

interface Lists {
  reasoning: Block[];
  answer: Block[];
  folds: Fold[];
  steps: Place[];
  marks: Mark[];
  calls: string[];
  conversation: EarlierTurn[];
  undecodedIds: number[];
  chunkEdges: number[];
  details: Details[]; // only in an exported file
  [lane: `spans${number}`]: Span[];
  [lane: `boundaries${number}`]: Boundary[];
}

interface Lane {
  name: string;
  pending?: true;
  version?: string | null;
  notes?: string[];
  error?: string | null;
  contentStart?: number | null;
  differsAt?: number | null;
  faults?: Fault[];
}

type Place = [start: number, end: number];

// A call has either its arguments, or its text up to any place where it stops decoding.
interface Call {
  name: string | null;
  at: Place;
  arguments?: [key: string, value: string, isString: boolean, at: Place][];
  more?: number;
  text?: string;
  stop?: { rest: string; why: string; at: Place };
}

interface Fitting {
  family: string | null;
  names: string[];
  engines: [title: string, lane: string][];
}

interface Finding {
  code: string;
  severity: "warning" | "info";
  message: string;
  fix: string;
  start: number | null;
  end: number | null;
}

interface Verdict {
  state: "sound" | "faulty" | "unknown";
  headline: string;
  siblings: string;
  read_as: string;
  checked: string;
  unseen: string;
  advice: string;
}

interface Heading {
  field: string | null;
  title: string | null;
  model: string | null;
  labels: string[];
  note: string | null;
  ending: string;
  continues: boolean;
  canContinue: boolean;
  promptOnly: boolean;
}

interface Prompt {
  text?: string | null;
  ids?: number[] | null;
  notes?: string[];
  question?: string | null; // where only the messages are known
  withheld?: true;
}

interface EarlierTurn {
  role: "system" | "user" | "assistant";
  turn?: number; // among the assistant's
  parts: { kind: "text" | "thought" | "call" | "result" | "remark"; name: string; text: string }[];
  losses: { message: string; isFault: boolean; gone: string }[];
}

interface Counts {
  seconds?: number | null;
  reasoning?: number;
  answer?: number;
  reasoningSeconds?: number;
  rate?: number;
}

type ProbeRow = { change: string; outcome: "fault" | "fixed" | "passed" | "unsure"; detail: string; traces: number[] };
type ProbeFault = { code: string; culprit: string | null; message: string; remedy: string; isCleared: boolean };

interface ProbeState {
  server: string;
  running: boolean;
  headline: string;
  rows: ProbeRow[];
  faults: ProbeFault[];
  request: { route: string; text: string } | null;
  markdown: string;
}

type AnswerValue = { text: string; how: string };
type SampleGroup = {
  value: AnswerValue | null;
  isRight: boolean;
  isOriginal: boolean;
  samples: { member: number; length: number; unit: string; value: AnswerValue | null; answer: string }[];
};

interface SampleSummary {
  sentence: string;
  notes: string[];
  groups: SampleGroup[];
  growing: number[];
  sides: { title: string; members: number[] }[] | null; // before and after an edit
  numbers: Record<number, number>; // of each member, among the samples
  total: number;
}

type Agreement = { agreed?: string; question?: string; place?: "server" | "here"; url?: string; key?: string };
type StepEdit = { step: number; text: string; sampled: boolean }; // steps count from 1

interface Point {
  grade: "right" | "wrong" | "unanswered" | null; // null with no gold answer
  token: number;
  stepStart: number;
  budget: number | null;
  answer: string | null; // null until it has been tried
  cutOff: boolean;
  value: AnswerValue | null;
  group: number | null;
}

interface Strip {
  sentence: string;
  notes: string[];
  settlesAt: number | null;
  length: number;
  groups: AnswerValue[];
  ownGroup: number | null;
  points: Point[];
  isPartial: boolean;
  wrongTurn: { step: number; text: string | null; canNarrow: boolean } | null;
}

type Piece = [start: number, role: Role, text: string, html: string | null];
type Column = { facts: string[]; prompt: number; tokens: number | null; characters: number; pieces: Piece[] };
type Parting = [token: number | null, position: number];
type Pair = { parting: Parting; columns: Column[] };

// Each is missing until the first update.
interface Values {
  shown?: number;
  heading?: Heading;
  members?: string[]; // the labels of the set's traces
  member?: number;
  partner?: number | null;
  samples?: SampleSummary | null;
  strip?: Strip | null;
  settleOffer?: {
    model: string;
    text: string;
    needsQuestion: boolean;
    edit: StepEdit | null;
    server?: { url: string; instead: string };
  } | null;
  column?: Omit<Column, "pieces">; // only in an exported file
  prompt?: Prompt;
  unit?: "token" | "chunk" | "word" | "part";
  grammarStart?: number | null;
  outlineEnds?: number | null; // the characters that have steps, where the thought is longer
  fork?: number | null;
  error?: string | null;
  onlyError?: boolean; // a server sent an error, and no output
  lanes?: Lane[];
  lead?: number;
  decodedCalls?: { rows: Call[]; total: number } | null; // null while they stream
  fitting?: Fitting;
  suggested?: string | null;
  formats?: string[];
  editor?: { name: string; file: string; edition: number } | null;
  given?: string[];
  opened?: string | null;
  engine?: string | null;
  findings?: Finding[];
  verdict?: Verdict | null;
  counts?: Counts;
  running?: boolean;
  thinking?: boolean;
  steerable?: boolean;
  activity?: string | null;
  speed?: number | null;
  progress?: { text: string; share: number | null } | null;
  table?: TableState | null;
  gold?: GoldVerdict | null;
  columnQuestion?: { text: string; columns: string[] };
  probe?: ProbeState | null;
  hasEarlierRun?: boolean;
  savedRun?: string | null;
  notice?: string | null;
  offline?: string | null; // the browser itself sets this and the next
  loggedOut?: boolean;
}

interface Update {
  id: string;
  base: number | null; // the revision that the patches follow; null where they hold everything
  revision: number;
  patches: { splices: [list: string, first: number, rows: unknown[]][]; values: Values }[];
}

// What playground/view/export.py puts in a file.
interface SavedSet {
  patches: Update["patches"];
  selected: number;
  chains: [order: number[], partings: Parting[]][];
  branches: Record<number, Record<number, number>>; // for each member, by the token of an early answer
}

// The results of the actions in playground/service/actions.py.

type Alternative = [id: number, text: string, probability: number];
type Details = { piece: string; alternatives: Alternative[]; canBranch?: boolean };
type ParserGroup = { label: string; names: string[]; formats: string[]; usual: string | null; hint?: string | null };
type SweepCell = [status: string, explanation: string];
type Sweep = {
  columns: string[];
  rows: Record<string, SweepCell[]>;
  versions: Record<string, string>;
  canReload: boolean;
};
type Step = {
  text: string;
  ids: number[];
  reasoning: string;
  answer: string;
  tool_call: string;
  error: string | null;
  wrong: boolean;
};
type Deltas = { steps: Step[]; first: number; total: number };
type Shrunk = { reason: string; text: string; tokens: number; trace: string; test: string | null };

type Grade = "right" | "wrong" | "unanswered";
type GoldVerdict = { text: string; grade: Grade; value: string | null; isUndecided: boolean };
type Accuracy = Record<Grade, number> & { accuracy: number | null; interval: [low: number, high: number] };
type PlotPoint = Accuracy & { label: string; name: string; chosen?: boolean }; // `name` is its label in full
type TableScores = {
  total: Accuracy;
  questions: string | null;
  undecided: number;
  byLength: (Accuracy & { lengths: [low: number, end: number | null] })[];
  groups: (Accuracy & { name: string })[];
  groupsLeftOut: number;
};
type TableState = { id: string; edition: number; selected: number; parser: string | null };
type TableQuery = {
  mark: string;
  search: string;
  lengths: [low: number, end: number | null] | null;
  grade: string | null;
  group: string | null;
  sort: string;
  descending: boolean;
  page: number;
};
type TableRow = {
  id: number;
  marks: string[];
  line: number;
  title: string | null;
  reasoning: number | null;
  answer: number | null;
  finish_reason: string | null;
  model: string | null;
  fault: string | null;
  doubt: string | null;
  conversation: number | null;
  turn: number | null;
  grade: Grade | null;
  value: string | null;
  gold: string | null;
  excerpt: [before: string, hit: string, after: string];
};
type Bins = { width: number; bins: [rows: number, faulty: number][]; is_open_ended: boolean };
type TablePage = {
  columnsRead: string[];
  columnsOffered: string[];
  name: string;
  unit: "line" | "item" | "row";
  lengthUnit: "token" | "character";
  status: "reading" | "stopped" | "complete";
  share: number | null;
  failure: string | null;
  total: number;
  totals: Record<string, number>;
  histogram: Bins;
  query: TableQuery;
  count: number;
  pageRows: number;
  emptyColumns: string[];
  gold: string | null;
  otherColumns: string[];
  by: string | null;
  scores: TableScores | null;
  rows: TableRow[];
};

// An action gives null where it failed.
interface SavedRun {
  name: string;
  title: string;
  model: string;
  time: number;
}

interface ServerHost {
  parsers: ParserGroup[];
  details(index: number): Promise<Details | null>;
  rendered(pane: "reasoning" | "answer", first: number): Promise<Block[] | null>;
  choose(parsers: string[]): void;
  showMember(index: number): void;
  openPoint(token: number): void;
  sideBySide(left: number, right: number): Promise<Pair | null>;
  settle(agreement: Agreement): void;
  editStep(edit: StepEdit & Agreement): void;
  declineSettling(): void;
  setBudget(budget: number): void;
  dismiss(): void;
  stop(): void;
  showsStop(): boolean;
  showEarlierRun(): void;
  recentRuns(): Promise<SavedRun[] | null>;
  openRun(name: string): void;
  deleteRun(name: string | null): Promise<null>;
  answerNow(): void;
  traceFile(): Promise<string | null>;
  exported(kind: "html" | "markdown", includePrompt: boolean, wholeSet: boolean): Promise<string | null>;
  newFormat(text?: string): void;
  editFormat(name: string | null): void;
  typeFormat(text: string, edition: number): Promise<{ fault: string | null } | null>;
  deleteFormat(): void;
  sweep(reload: boolean): Promise<Sweep | null>;
  deltas(parser: string, column: number): Promise<Deltas | null>;
  shrink(parser: string, column: number): Promise<Shrunk | null>;
  tablePage(table: string, query: TableQuery | null): Promise<TablePage | null>;
  openRow(table: string, row: number): Promise<null>;
  rowText(table: string, row: number): Promise<string | null>;
  readTableWith(table: string, parser: string | null): Promise<null>;
  readColumn(table: string | null, column: string): Promise<null>;
  keepReading(table: string, wanted: boolean): Promise<null>;
  gradeAgainst(table: string, column: string): Promise<null>;
  groupScoresBy(table: string, column: string): Promise<null>;
  giveGold(gold: string): void;
  downloadRows(
    table: string,
    query: TableQuery,
    part: number,
    scored: boolean,
  ): Promise<{ text: string | null } | null>;
  replay(): void;
  goOn(): void;
  branch(where: { index: number; token_id?: number; text?: string; sampled?: true }): void;
  sendResults(results: string[]): void;
}

type Serverless = "details" | "showMember" | "openPoint" | "sideBySide";
type FileHost = Pick<ServerHost, Serverless> & { [Action in Exclude<keyof ServerHost, Serverless>]?: undefined };
type Host = ServerHost | FileHost;

// The viewer's own.

type CellRange = [first: number, end: number];

interface Cell {
  text: string;
  id: number | null;
  piece: string | null;
  forced: 0 | 1;
  probability: number | null;
  entropy: number | null;
  closer: number | null;
  start: number;
  end: number;
  columns: number;
}

// The element that `h` makes of "tag.class.class".
type Made<Tag extends string> = Tag extends `${infer Name}.${string}`
  ? Made<Name>
  : Tag extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[Tag]
    : HTMLElement;

// Gradio runs a component's script with these in scope.
declare const element: HTMLElement;
declare const props: { value: string };
declare function watch(name: string, listener: () => void): void;

interface Window {
  playgroundVisitor?: string;
  playgroundData?: string | null;
  playgroundRun?: string | null;
  playgroundRuns?: HTMLElement;
}
