#include "sources/code/runtimes.h"

#include "base/macros.h"
#include "base/text.h"

const char RUNTIME_PYTHON[] = "Python";
static const char JVM[] = "JVM";
static const char GO[] = "Go";

static const struct {
    const char *object;
    const char *symbol;
    const char *language;
} collectors[] = {
    {"libjvm.so",
     "@(VM_G1*|VM_Gen*|VM_Serial*|VM_Parallel*|VM_CollectFor*|VM_Z*|VM_Shenandoah*|G1*Task::work*|"
     "G1ConcurrentMark*|*Heap::do_collection*|PSScavenge::*|PSParallelCompact::*|GangWorker::*)",
     JVM},
    {"*",
     "runtime.@(gcBgMarkWorker*|gcAssistAlloc*|gcDrain*|gcStart*|gcMark*|gcSweep*|GC|bgsweep|"
     "sweepone|markroot*|scanobject)",
     GO},
    {"*", "@(gc_collect_main|_PyGC_Collect*|gc_collect_with_callback|collect_generations)",
     RUNTIME_PYTHON},
};

#define SYSTEM_OBJECTS                                                                             \
    "@(lib@(c|m|pthread|rt|dl|stdc++|c++|gcc_s|jemalloc|tcmalloc*|mimalloc)[.-]*|ld-*|\\[vdso\\])"
#define SYSTEM_SYMBOLS                                                                             \
    "@(runtime.*|Builtins_*|v8::*|_start|*@plt|std::*|core::*|alloc::*|hashbrown::*|__gnu_cxx::*)"

struct code_frame runtime_frame_of(const struct code_name *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(collectors); i++)
        if (text_matches(collectors[i].object, name->object) &&
            text_matches(collectors[i].symbol, name->symbol))
            return (struct code_frame){collectors[i].language, FRAME_COLLECTOR};
    if (text_matches(SYSTEM_OBJECTS, name->object) || text_matches(SYSTEM_SYMBOLS, name->symbol))
        return (struct code_frame){name->symbol ?: name->object, FRAME_SYSTEM};
    return name->symbol ? (struct code_frame){name->symbol, FRAME_PROGRAM}
                        : (struct code_frame){name->object, FRAME_UNNAMED};
}

struct code_frame runtime_frame_of_thread(const char *comm)
{
    if (text_matches("@(GC Thread#*|G1 Conc#*|G1 Main Marker|ZWorker*|Shenandoah GC*)", comm))
        return (struct code_frame){JVM, FRAME_COLLECTOR};
    return (struct code_frame){text_equal(comm, "VM Thread") ? "JVM safepoint" : NULL,
                               FRAME_SYSTEM};
}
