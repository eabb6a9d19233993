/* CHECK STORE: what works in a folder or bucket, and what to change. */
#include "exec/result.h"
#include "session/run.h"
#include "store/router/doctor.h"

Status run_doctor(Run *run, const Statement *statement, Error *error)
{
    static const char *const OUTCOMES[] = {
        [PROBE_OK] = "ok", [PROBE_WARNING] = "warning", [PROBE_FAILED] = "failed", [PROBE_SKIPPED] = "skipped"};
    const char *folder = NULL;
    ProbeResults probes;
    ResultBuilder *result = NULL;
    TRY(run_absolute_path(&folder, run, statement->table.path, error));
    TRY(doctor_examine(&probes, run->context->store, folder, run->context->runtime, run->arena, error));
    TRY(result_new(&result, "check string, outcome string, durationMs bigint, detail string, error string", run->arena,
                   error));
    for (const ProbeResult *probe = probes.items; probe < probes.items + probes.count; probe++) {
        result_string(result, probe->name);
        result_string(result, OUTCOMES[probe->outcome]);
        result_integer(result, probe->duration_ms);
        result_string(result, probe->detail);
        result_string(result, probe->failure);
    }
    return result_finish(result, &run->result, error);
}
