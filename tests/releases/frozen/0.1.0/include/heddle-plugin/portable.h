/* How a device builds and launches portable source. See "Accepting portable source" in the manual.
 *
 * Build the prelude of your language, from portable-preludes.h, followed by hd_portable.source. The
 * result has one kernel, hd_portable.entry. Its parameter 0 is the frame, passed by value; 1 and up
 * are buffers. Launch it in one dimension. hd_portable_pack works all of that out.
 *
 * A plugin keeps the prelude that it was built with. So the frame never changes, and source that
 * needs more than that prelude or these limits will need a new HD_CAN_ capability. Of the structs,
 * only hd_portable may grow.
 *
 * The functions here keep no state, and may be called from any thread. */
#ifndef HEDDLE_PLUGIN_PORTABLE_H
#define HEDDLE_PLUGIN_PORTABLE_H

#include <heddle-plugin/device.h>

#include <stdio.h>
#include <string.h>

#define HD_PORTABLE_MAX_OPERANDS 16
#define HD_PORTABLE_MAX_ARGS 256

/* The type that a kernel sees an operand as, in bytes. */
typedef struct hd_portable_element {
    uint32_t size;
    uint32_t alignment;
} hd_portable_element;

/* What the host found out about one kernel of the source. It lasts as long as its hd_code. */
typedef struct hd_portable {
    size_t size;
    uint64_t needs;   /* HD_CAN_... */
    uint32_t threads; /* in a group; a device that cannot run so many answers HD_UNAVAILABLE */
    uint32_t operand_count;
    size_t args_size; /* that a task must give; 0 for any */
    size_t args_read; /* how many of those bytes it reads */

    const char *source; /* checked and preprocessed, with #line for the program's files */
    const char *entry;  /* the kernel's name in `source` */
    const hd_portable_element *elements; /* one for each operand */
    uint32_t scratch_element_size;       /* 0 if it uses no scratch */
    uint32_t shared_size;                /* bytes that a group shares; `source` declares them */
    const char *const *failures;         /* the words of each HD_FAIL */
    size_t failure_count;                /* 0 if it cannot fail, and so takes no failure record */
    uint64_t outputs;                    /* bit i is set if operand i is HD_OUT, and not HD_IN */
} hd_portable;

/* Where an operand lies in its buffer. All but the offset count elements. */
typedef struct hd_portable_layout {
    uint64_t offset;
    uint32_t width, rows, pitch, planes, plane_pitch, unused;
} hd_portable_layout;

/* In the device's memory, and all zero before a launch. A kernel writes it only to fail. */
typedef struct hd_portable_failure {
    uint32_t which; /* counts from 1 in hd_portable.failures */
    uint32_t numbers[2];
    uint32_t unused;
} hd_portable_failure;

typedef struct hd_portable_launch {
    uint32_t groups;  /* in all, over every block */
    uint32_t threads; /* in each; the product is below 2^31, unless the blocks alone exceed that */
    /* Parameters 1 and up: the operands, then scratch if it is used, then the failure record if the
     * kernel can fail. Bind each at offset 0. An empty one is NULL, and is never touched. */
    void *buffers[HD_PORTABLE_MAX_OPERANDS + 2];
    size_t buffer_count;
    /* Parameter 0: the counts of blocks and of groups in a block as two uint32_t, a layout for each
     * buffer, and the arguments, padded to 8 bytes. With the buffers it stays under 1 KiB. */
    uint64_t frame[1 + (HD_PORTABLE_MAX_OPERANDS + 2) * 4 + HD_PORTABLE_MAX_ARGS / 8];
    size_t frame_size;
} hd_portable_launch;

/* Fills in a layout. Returns NULL, or what is wrong with the operand. */
static inline const char *hd_portable_lay_out(const hd_operand *operand, uint64_t offset,
                                              hd_portable_element element,
                                              hd_portable_layout *layout)
{
    size_t size = element.size;
    size_t pitch = operand->rows > 1 ? operand->pitch : operand->width;
    size_t plane_pitch = operand->planes > 1 ? operand->plane_pitch : pitch * operand->rows;
    bool empty = !operand->width || !operand->rows || !operand->planes;
    if (operand->width % size || (!empty && (pitch % size || plane_pitch % size)))
        return "has a width or a pitch that is not a whole number of its elements";
    if (!empty && offset % element.alignment)
        return "is not aligned for its elements";
    size_t span =
        empty ? 0
              : (operand->planes - 1) * plane_pitch + (operand->rows - 1) * pitch + operand->width;
    if ((span / size | operand->width / size | operand->rows | operand->planes) > INT32_MAX)
        return "spans 2^31 elements or more";
    layout->offset = offset;
    layout->width = (uint32_t)(operand->width / size);
    layout->rows = (uint32_t)operand->rows;
    layout->pitch = (uint32_t)(pitch / size);
    layout->planes = (uint32_t)operand->planes;
    layout->plane_pitch = (uint32_t)(plane_pitch / size);
    layout->unused = 0;
    return NULL;
}

static inline void hd_portable_add_(hd_portable_launch *packed, void *handle,
                                    const hd_portable_layout *layout)
{
    memcpy(&packed->frame[1 + 4 * packed->buffer_count], layout, sizeof *layout);
    packed->buffers[packed->buffer_count++] = handle;
}

/* Works out the parameters of a launch in HD_WAY_PORTABLE. `record` is where its failure record
 * lies, aligned to 4 bytes; it is ignored if the kernel cannot fail. A launch that does not fit is
 * HD_INVALID, with the cause given to host->fail. `accepts` may call this too. */
static inline hd_status hd_portable_pack(const hd_host *host, const hd_launch *launch,
                                         hd_place record, hd_portable_launch *packed)
{
    const hd_portable *facts = launch->code->portable;
    const hd_call *call = launch->call;
    if (facts->operand_count > HD_PORTABLE_MAX_OPERANDS || facts->args_read > HD_PORTABLE_MAX_ARGS)
        return host->fail(host, HD_INVALID, "the kernel's uses or arguments do not fit a frame");
    if (call->operand_count != facts->operand_count || call->args_size < facts->args_read)
        return host->fail(host, HD_INVALID, "the task's uses or arguments are not the kernel's");
    if (call->block_count > INT32_MAX || (call->scratch_size | launch->scratch_pitch) > INT32_MAX)
        return host->fail(host, HD_INVALID, "the blocks, or a block's scratch, reach 2^31");

    /* A kernel is right for any count of groups, so too many are simply cut down. */
    uint32_t counts[2] = {call->block_count ? call->block_count : 1, launch->groups};
    uint32_t most = INT32_MAX / facts->threads / counts[0];
    counts[1] = counts[1] < most ? counts[1] : most;
    counts[1] = counts[1] ? counts[1] : 1;
    memcpy(packed->frame, counts, sizeof counts);
    packed->groups = counts[0] * counts[1];
    packed->threads = facts->threads;
    packed->buffer_count = 0;

    for (uint32_t i = 0; i < facts->operand_count; i++) {
        hd_place place = {NULL, 0};
        if (call->places)
            place = call->places[i];
        hd_portable_layout layout;
        const char *fault =
            hd_portable_lay_out(&call->operands[i], place.offset, facts->elements[i], &layout);
        if (fault)
            return host->fail(host, HD_INVALID, "operand %u %s", i, fault);
        hd_portable_add_(packed, place.handle, &layout);
    }
    if (facts->scratch_element_size) {
        /* The last field has the bytes from one block's scratch to the next. */
        uint32_t width = (uint32_t)call->scratch_size / facts->scratch_element_size;
        hd_portable_layout layout = {launch->scratch.offset,         width, 1, width, 1, width,
                                     (uint32_t)launch->scratch_pitch};
        hd_portable_add_(packed, launch->scratch.handle, &layout);
    }
    if (facts->failure_count) {
        hd_portable_layout layout = {record.offset, 0, 0, 0, 0, 0, 0};
        hd_portable_add_(packed, record.handle, &layout);
    }

    size_t used = 1 + 4 * packed->buffer_count;
    size_t args_words = (facts->args_read + 7) / 8;
    if (args_words) {
        packed->frame[used + args_words - 1] = 0;
        memcpy(&packed->frame[used], call->args, facts->args_read);
    }
    packed->frame_size = (used + args_words) * 8;
    return HD_OK;
}

/* Puts two numbers into the words of an HD_FAIL, from their values or, if not NULL, their bits. */
static inline void hd_portable_words_(char *text, size_t size, const char *words,
                                      const double *values, const uint32_t *bits)
{
    size_t length = 0;
    for (unsigned next = 0; *words && length + 32 < size; words++) {
        bool is_number = *words == '%' && words[1] && *++words != '%' && next < 2;
        if (!is_number) {
            text[length++] = *words;
            continue;
        }
        uint32_t whole = 0;
        float real = 0;
        if (bits)
            memcpy(*words == 'g' ? (void *)&real : (void *)&whole, &bits[next], 4);
        else if (*words == 'g')
            real = (float)values[next];
        else if (values[next] > -9e18 && values[next] < 9e18)
            whole = (uint32_t)(int64_t)values[next];
        next++;
        int added = *words == 'g'   ? snprintf(text + length, 32, "%g", (double)real)
                    : *words == 'd' ? snprintf(text + length, 32, "%d", (int)whole)
                                    : snprintf(text + length, 32, "%u", (unsigned)whole);
        length += added > 0 ? (size_t)added : 0;
    }
    text[length] = '\0';
}

/* The outcome of a launch that has ended, from the host's copy of its failure record: HD_OK, or
 * HD_FAILED with the kernel's words given to host->fail. Zero the record again after a failure. */
static inline hd_status hd_portable_outcome(const hd_host *host, const hd_portable *facts,
                                            const hd_portable_failure *record)
{
    if (!record->which)
        return HD_OK;
    if (record->which > facts->failure_count)
        return host->fail(host, HD_FAILED, "the kernel's failure record is damaged");
    char text[320];
    hd_portable_words_(text, sizeof text, facts->failures[record->which - 1], NULL,
                       record->numbers);
    return host->fail(host, HD_FAILED, "%s", text);
}

#endif
