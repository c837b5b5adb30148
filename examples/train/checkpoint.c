#include "checkpoint.h"

#include "../common/access.h"
#include "../common/together.h"
#include "draft.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define ARCHITECTURE "heddle-checkpoint"
#define FORMAT_VERSION 1
#define PREFIX "train."
#define VERSION_KEY PREFIX "version"
#define DIGEST_KEY PREFIX "text_sha256"
#define KEY_SIZE 32
#define CHECKSUM_SIZE 32

static const char *const names[HELD_COUNT] = {[WEIGHTS] = "weights",
                                              [FIRST_MOMENT] = "first_moment",
                                              [SECOND_MOMENT] = "second_moment",
                                              [OUTER_WEIGHTS] = "outer_weights",
                                              [OUTER_MOMENTUM] = "outer_momentum"};

/* Only in DiLoCo do the ranks differ. */
static size_t copies_of(const recipe *plan, held which, size_t ranks)
{
    return plan->local_steps && which < OUTER_WEIGHTS ? ranks : 1;
}

static const char *key_of(size_t index, char key[KEY_SIZE])
{
    (void)snprintf(key, KEY_SIZE, PREFIX "%s", ingredients[index].key);
    return key;
}

/* Reading */

static hd_status check_kind(const hd_gguf *file)
{
    hd_gguf_string kind;
    int64_t version = 0;
    if (hd_gguf_get_string(file, "general.architecture", &kind) != HD_OK ||
        !hd_gguf_string_is(kind, ARCHITECTURE))
        return hd_set_error(HD_INVALID, "this GGUF file is not a checkpoint of train; a model "
                                        "from --output cannot be resumed");
    TRY(hd_gguf_get_integer(file, VERSION_KEY, 1, INT64_MAX, &version));
    if (version > FORMAT_VERSION)
        return hd_set_error(HD_INVALID,
                            "it has format version %" PRId64 ", and this program reads only %d",
                            version, FORMAT_VERSION);
    return HD_OK;
}

static hd_status check_sum(const hd_gguf *file)
{
    size_t size = 0;
    const guchar *bytes = hd_gguf_bytes(file, &size);
    guint8 found[CHECKSUM_SIZE];
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    size -= sizeof found; /* the keys that were read are longer */
    g_checksum_update(checksum, bytes, (gssize)size);
    g_checksum_get_digest(checksum, found, &(gsize){sizeof found});
    if (memcmp(found, bytes + size, sizeof found) != 0)
        return hd_set_error(HD_INVALID, "it is damaged: its checksum is wrong");
    return HD_OK;
}

static hd_status check_text(const hd_gguf *file, const corpus *data)
{
    hd_gguf_string digest;
    TRY(hd_gguf_get_string(file, DIGEST_KEY, &digest));
    if (!hd_gguf_string_is(digest, data->digest))
        return hd_set_error(HD_INVALID, "it was trained on another text than %s",
                            data->source.name);
    return HD_OK;
}

static hd_status read_recipe(const hd_gguf *file, recipe *saved)
{
    for (size_t i = 0; i < INGREDIENT_COUNT; i++) {
        char key[KEY_SIZE];
        double value = 0;
        TRY(hd_gguf_get_real(file, key_of(i, key), &value));
        if (!(value >= ingredients[i].least && value <= ingredients[i].most))
            return hd_set_error(HD_INVALID, "the key '%s' is %g, which is out of range", key,
                                value);
        recipe_set(saved, i, value);
        if (recipe_get(saved, i) != value)
            return hd_set_error(HD_INVALID, "the key '%s' is %.15g, not a whole number", key,
                                value);
    }
    return HD_OK;
}

static hd_status adopt_recipe(const char *path, const recipe *saved, recipe *plan)
{
    for (size_t i = 0; i < INGREDIENT_COUNT; i++) {
        const char *option = ingredients[i].option;
        double old = recipe_get(saved, i);
        double wanted = recipe_get(plan, i);
        if (!recipe_has(plan, i))
            recipe_set(plan, i, old);
        else if (wanted != old && ingredients[i].is_fixed)
            return hd_set_error(HD_INVALID, "it was made with --%s %.15g, not %.15g", option, old,
                                wanted);
        else if (wanted != old)
            complain((place){.name = path}, "--%s changes from %.15g to %.15g", option, old,
                     wanted);
    }
    return HD_OK;
}

/* NULL, with the error set, unless it is a matrix or vector of floats. */
static const hd_gguf_tensor *find_floats(const hd_gguf *file, const char *name, uint32_t rank)
{
    const hd_gguf_tensor *found = hd_gguf_find_tensor(file, name);
    if (!found || (found->type == HD_F32 && found->rank == rank))
        return found;
    hd_set_error(HD_INVALID, "the tensor '%s' is not f32 of rank %u", name, rank);
    return NULL;
}

static hd_status check_tensors(const hd_gguf *file, const recipe *plan, size_t ranks)
{
    model network;
    model_create(&network, plan);
    size_t length = network.length;
    model_free(&network);
    for (held which = WEIGHTS; which < held_count(plan); which++) {
        const hd_gguf_tensor *found = find_floats(file, names[which], 2);
        if (!found)
            return HD_INVALID;
        if (plan->local_steps && which == WEIGHTS && found->shape[0] != ranks)
            return hd_set_error(HD_INVALID,
                                "DiLoCo keeps a state for each rank, and it has %zu, not %zu",
                                found->shape[0], ranks);
        if (found->shape[0] != copies_of(plan, which, ranks) || found->shape[1] != length)
            return hd_set_error(HD_INVALID, "the tensor '%s' does not fit the model", found->name);
    }
    return find_floats(file, "losses", 1) ? HD_OK : HD_INVALID;
}

static hd_status examine(const char *path, const corpus *data, size_t ranks, recipe *plan,
                         hd_gguf **file)
{
    recipe saved = {0};
    TRY(hd_gguf_open(path, file));
    TRY(check_kind(*file));
    TRY(check_sum(*file));
    TRY(check_text(*file, data));
    TRY(read_recipe(*file, &saved));
    TRY(adopt_recipe(path, &saved, plan));
    return check_tensors(*file, plan, ranks);
}

outcome checkpoint_open(const char *path, const corpus *data, size_t ranks, recipe *plan,
                        hd_gguf **file, size_t *steps)
{
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return FINE;
    if (examine(path, data, ranks, plan, file) != HD_OK)
        return bad_input((place){.name = path}, "cannot resume from this checkpoint: %s",
                         hd_last_error()->message);
    *steps = hd_gguf_find_tensor(*file, "losses")->shape[0];
    return FINE;
}

static hd_status move(const trainer *self, hd_exchange_kind kind, held which, size_t peer)
{
    hd_exchange_desc desc = {kind, hd_whole(self->buffers[which]), .peer = (uint32_t)peer};
    return hd_exchange(self->runtime, &desc, NULL);
}

static hd_status restore_vector(const hd_gguf *file, trainer *to, held which)
{
    size_t ranks = hd_rank_count(to->runtime);
    size_t copies = copies_of(&to->network->sizes, which, ranks);
    if (!is_leader(to->runtime))
        return move(to, copies == 1 ? HD_BROADCAST : HD_RECEIVE, which, LEADER);
    const float *rows = hd_gguf_find_tensor(file, names[which])->data;
    TRY(tensor_write(to->runtime, to->tensors[which], rows));
    for (size_t rank = 1; rank < copies; rank++) {
        TRY(tensor_write(to->runtime, to->tensors[GRADIENTS], rows + rank * to->network->length));
        TRY(move(to, HD_SEND, GRADIENTS, rank));
    }
    return copies < ranks ? move(to, HD_BROADCAST, which, LEADER) : HD_OK;
}

outcome checkpoint_restore(const hd_gguf *file, trainer *to, history *past)
{
    for (held which = WEIGHTS; which < to->held_count; which++)
        if (restore_vector(file, to, which) != HD_OK)
            return runtime_failed();
    size_t size = past->steps * sizeof *past->losses;
    if (is_leader(to->runtime))
        memcpy(past->losses, hd_gguf_find_tensor(file, "losses")->data, size);
    return outcome_of(ranks_follow(to->runtime, past->losses, size));
}

/* Writing */

static void begin_file(draft *file, const char *path, GChecksum *checksum, const trainer *from,
                       const corpus *data, size_t steps)
{
    const recipe *plan = &from->network->sizes;
    hd_gguf_new_key keys[3 + INGREDIENT_COUNT] = {TEXT_KEY("general.architecture", ARCHITECTURE),
                                                  COUNT_KEY(VERSION_KEY, FORMAT_VERSION),
                                                  TEXT_KEY(DIGEST_KEY, data->digest)};
    struct {
        char key[KEY_SIZE];
        union {
            double real;
            uint32_t count;
        } value;
    } kept[INGREDIENT_COUNT];
    for (size_t i = 0; i < INGREDIENT_COUNT; i++) {
        bool is_real = ingredients[i].is_real;
        if (is_real)
            kept[i].value.real = recipe_get(plan, i);
        else
            kept[i].value.count = (uint32_t)recipe_get(plan, i);
        keys[3 + i] =
            (hd_gguf_new_key){key_of(i, kept[i].key), is_real ? HD_GGUF_AS_F64 : HD_GGUF_AS_U32,
                              .values = &kept[i].value};
    }
    hd_gguf_new_tensor tensors[HELD_COUNT];
    size_t count = 0;
    for (held which = WEIGHTS; which < from->held_count; which++) {
        size_t copies = copies_of(plan, which, hd_rank_count(from->runtime));
        tensors[count++] =
            (hd_gguf_new_tensor){names[which], HD_F32, 2, {copies, from->network->length}};
    }
    tensors[count++] = (hd_gguf_new_tensor){"losses", HD_F32, 1, {steps}};
    tensors[count++] = (hd_gguf_new_tensor){"checksum", HD_I8, 1, {CHECKSUM_SIZE}};
    draft_begin(file, path, checksum, keys, G_N_ELEMENTS(keys), tensors, count);
}

/* The leader takes the others' copies one at a time, even after its file has failed. */
static hd_status save_vector(draft *file, trainer *from, held which)
{
    size_t copies = copies_of(&from->network->sizes, which, hd_rank_count(from->runtime));
    if (!is_leader(from->runtime))
        return copies == 1 ? HD_OK : move(from, HD_SEND, which, LEADER);
    for (size_t rank = 0; rank < copies; rank++) {
        hd_access access;
        if (rank != LEADER)
            TRY(move(from, HD_RECEIVE, GRADIENTS, rank));
        TRY(tensor_acquire(from->runtime, from->tensors[rank == LEADER ? which : GRADIENTS],
                           HD_READ, &access));
        draft_add_floats(file, access.operand.data, from->network->length);
        TRY(hd_release(from->runtime, &access));
    }
    draft_end_tensor(file);
    return HD_OK;
}

static void end_file(draft *file, const history *past)
{
    draft_add_floats(file, past->losses, past->steps);
    draft_end_tensor(file);
    guint8 digest[CHECKSUM_SIZE];
    g_checksum_get_digest(g_steal_pointer(&file->checksum), digest, &(gsize){sizeof digest});
    draft_add(file, digest, sizeof digest);
}

outcome checkpoint_save(const char *path, trainer *from, const corpus *data, const history *past)
{
    draft file = {0};
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    if (is_leader(from->runtime))
        begin_file(&file, path, checksum, from, data, past->steps);
    for (held which = WEIGHTS; which < from->held_count; which++)
        if (save_vector(&file, from, which) != HD_OK)
            return draft_finish(&file, runtime_failed());
    if (is_leader(from->runtime))
        end_file(&file, past);
    return ranks_agree(from->runtime, draft_finish(&file, FINE));
}
