/* The device suite, with its first cases and its last. */
#include "../program.h"
#include "cases.h"

static const char *describes_soundly(rig *self)
{
    const char *fault = device_description_fault(&self->desc, self->tested->plugin);
    fault = fault ? fault : device_description_flaw(&self->desc);
    require(!fault, "it %s", fault);
    hd_device_desc again = {0};
    const hd_device_desc *desc =
        IN_SLOT("describe", self->table.describe(self->state, self->index));
    if (desc)
        copy_sized(&again, sizeof again, desc);
    require(again.engines == self->desc.engines && again.family == self->desc.family &&
                again.engine_count == self->desc.engine_count && again.flags == self->desc.flags &&
                again.memory_size == self->desc.memory_size,
            "its description changed between two calls");
    return NULL;
}

static const char *has_its_slots(rig *self)
{
    const char *fault = device_slot_fault(&self->desc, &self->table);
    require(!fault, "it %s", fault);
    return NULL;
}

static const char *knows_no_such_object(rig *self)
{
    if (!self->table.native)
        return "it has no \"native\" slot";
    require(!IN_SLOT("native", self->table.native(self->state, self->index, "no such object")),
            "it gave an object for the name \"no such object\"");
    return NULL;
}

static const char *keeps_states_apart(rig *self)
{
    rig *other = rig_open(self->tested, self->index, false);
    require(other, "the device is missing when the plugin is opened a second time");
    if (other->table.enter)
        IN_SLOT("enter", other->table.enter(other->state, other->index, 0));
    other->way = self->way;
    job *ours = plain_step(self, 4);
    job_start(ours);
    if (!job_excuse(other)) {
        job *theirs = plain_step(other, 4);
        job_start(theirs);
        require_step_result(theirs, "a launch beside another runtime's");
    }
    rig_close(other);
    job_start(following_step(ours));
    require_step_result(ours, "a launch, once another runtime had closed the plugin");
    return NULL;
}

static const char *runs_the_step(rig *self)
{
    return job_prepare(plain_step(self, 2)) ? NULL
                                            : "\"accepts\" declines the kernel that cases use";
}

static const char *runs_a_program(const subject *tested)
{
    const char *excuse = on_each_device(
        tested, &(check_case){.run_on_device = runs_the_step, .needs = THROUGH_EACH});
    set_circumstance("%s", "beside the cpu device");
    if (!excuse)
        run_program(tested, true);
    return excuse;
}

static const check_case first_cases[] = {
    {"open", "It opens, describes each device soundly and unchangingly, and closes",
     .run_on_device = describes_soundly, .is_needed_by_the_rest = true},
    {"slots", "It has the slots that its devices need", .run_on_device = has_its_slots,
     .is_needed_by_the_rest = true},
    {0},
};

static const check_case last_cases[] = {
    {"native", "\"native\" gives NULL for a name that it does not know",
     .run_on_device = knows_no_such_object},
    {"two-at-once", TWO_AT_ONCE_RULE, .run_on_device = keeps_states_apart, .needs = THROUGH_EACH},
    {"program", PROGRAM_RULE, .run = runs_a_program},
    {0},
};

const suite device_suite = {"device",
                            (const check_case *const[]){first_cases, memory_cases, launch_cases,
                                                        queue_cases, engine_cases, shortcut_cases,
                                                        operator_cases, last_cases, NULL}};
