//! The numbers of the fields and enum values of Perfetto's messages that the encoder writes.

use super::wire::Field;

macro_rules! fields {
    ($($message:ident { $($field:ident = $number:literal),* $(,)? })*) => {$(
        #[derive(Clone, Copy)]
        pub enum $message {
            $($field = $number),*
        }

        impl Field for $message {
            #[inline]
            fn number(self) -> u32 {
                self as u32
            }
        }
    )*};
}

fields! {
    Annotation {
        Name = 10,
        UintValue = 3,
        StringValue = 6,
    }
    ApiEvent {
        VkQueueSubmit = 2,
    }
    Attribute {
        Key = 1,
        StringValue = 3,
    }
    Attributes {
        Attribute = 1,
    }
    ComputeInterned {
        ComputeKernels = 1000,
    }
    Context {
        Iid = 1,
        Pid = 2,
        Api = 3,
    }
    Correlation {
        RenderStageSubmissionEventIds = 1,
        RenderStageWaitEventIds = 2,
    }
    Counter {
        Unit = 3,
    }
    CounterEvent {
        CounterDescriptor = 1,
        Counters = 2,
        GpuId = 3,
    }
    CounterGroup {
        GroupId = 1,
        Name = 2,
        CounterIds = 4,
    }
    CounterList {
        Specs = 1,
        CounterGroups = 6,
        SupportsInstrumentedSampling = 5,
        SupportsCounterNames = 7,
        SupportsCounterNameGlobs = 8,
    }
    CounterSample {
        CounterId = 1,
        IntValue = 2,
        DoubleValue = 3,
    }
    CounterSpec {
        CounterId = 1,
        Name = 2,
        Description = 3,
        NumeratorUnits = 7,
        DenominatorUnits = 8,
        Groups = 10,
    }
    DataSource {
        GpuCounterDescriptor = 5,
    }
    Defaults {
        TimestampClockId = 58,
    }
    Dim3 {
        X = 1,
        Y = 2,
        Z = 3,
    }
    Event {
        EventId = 1,
        Duration = 2,
        HwQueueIid = 13,
        StageIid = 14,
        GpuId = 11,
        Context = 5,
        SubmissionId = 10,
        ExtraData = 6,
        RenderPassHandle = 9,
        CommandBufferHandle = 12,
        EventWaitIds = 18,
        KernelIid = 19,
        Launch = 21,
    }
    EventName {
        Iid = 1,
        Name = 2,
    }
    Extension {
        ExtensionSet = 1,
    }
    Extra {
        Name = 1,
        Value = 2,
    }
    GpuPacket {
        GpuCounterEvent = 52,
        GpuRenderStageEvent = 53,
        VulkanMemoryEvent = 62,
        GpuLog = 63,
        VulkanApiEvent = 65,
    }
    GpuTrackEvent {
        GpuCorrelation = 3000,
    }
    Interned {
        GraphicsContexts = 23,
        GpuSpecifications = 24,
    }
    Kernel {
        Iid = 1,
        Name = 2,
    }
    Launch {
        GridSize = 1,
        WorkgroupSize = 2,
    }
    Log {
        Severity = 1,
        Tag = 2,
        LogMessage = 3,
    }
    Memory {
        Source = 1,
        Operation = 2,
        Timestamp = 3,
        Pid = 4,
        MemoryAddress = 5,
        MemorySize = 6,
        Device = 16,
        DeviceMemory = 17,
        MemoryType = 18,
        Heap = 19,
        ObjectHandle = 20,
    }
    Packet {
        Timestamp = 8,
        TimestampClockId = 58,
        TrustedPacketSequenceId = 10,
        TrackEvent = 11,
        TrackDescriptor = 60,
        ExtensionDescriptor = 72,
        InternedData = 12,
        SequenceFlags = 13,
        TracePacketDefaults = 59,
    }
    Process {
        Pid = 1,
        ProcessName = 6,
    }
    SharedInterned {
        EventCategories = 1,
        EventNames = 2,
    }
    Specification {
        Iid = 1,
        Name = 2,
        Description = 3,
        Category = 4,
    }
    Submit {
        Pid = 2,
        Tid = 3,
        VkQueue = 4,
        VkCommandBuffers = 5,
        SubmissionId = 6,
    }
    Thread {
        Pid = 1,
        Tid = 2,
        ThreadName = 5,
    }
    Track {
        Uuid = 1,
        ParentUuid = 5,
        Name = 2,
        Process = 3,
        Thread = 4,
        Counter = 8,
    }
    TrackEvent {
        CategoryIids = 3,
        Categories = 22,
        NameIid = 10,
        Type = 9,
        TrackUuid = 11,
        CounterValue = 30,
        DebugAnnotations = 4,
    }
}

#[derive(Clone, Copy)]
pub enum Category {
    Other = 0,
    Graphics = 1,
    Compute = 2,
}

#[derive(Clone, Copy)]
pub enum ContextApi {
    Undefined = 0,
    Vulkan = 2,
    OpenCl = 3,
}

#[derive(Clone, Copy)]
pub enum Group {
    Unclassified = 0,
    System = 1,
    Vertices = 2,
    Fragments = 3,
    Primitives = 4,
    Memory = 5,
    Compute = 6,
}

#[derive(Clone, Copy)]
pub enum Measure {
    Byte = 7,
    Hertz = 13,
    Nanosecond = 19,
    Second = 22,
    Vertex = 25,
    Primitive = 38,
    Fragment = 39,
    Watt = 29,
    Volt = 32,
    Ampere = 33,
    Kelvin = 36,
    Percent = 37,
}

#[derive(Clone, Copy)]
pub enum GpuLogSeverity {
    LogSeverityVerbose = 1,
    LogSeverityInfo = 3,
    LogSeverityWarning = 4,
    LogSeverityError = 5,
}

#[derive(Clone, Copy)]
pub enum Operation {
    OpCreate = 1,
    OpDestroy = 2,
    OpBind = 3,
    OpDestroyBound = 4,
}

#[derive(Clone, Copy)]
pub enum Origin {
    SourceDeviceMemory = 3,
    SourceBuffer = 4,
    SourceImage = 5,
}

#[derive(Clone, Copy)]
pub enum Flags {
    SeqIncrementalStateCleared = 1,
    SeqNeedsIncrementalState = 2,
}

#[derive(Clone, Copy)]
pub enum Type {
    TypeSliceBegin = 1,
    TypeSliceEnd = 2,
    TypeInstant = 3,
    TypeCounter = 4,
}

#[derive(Clone, Copy)]
pub enum Unit {
    UnitTimeNs = 1,
    UnitCount = 2,
    UnitSizeBytes = 3,
}
