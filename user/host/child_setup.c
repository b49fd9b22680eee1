#include "host/child_setup.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/parse.h"

void inheritance_capture(struct inheritance *inheritance)
{
    *inheritance = (struct inheritance){.captured = true};
    cpu_mask_get_affinity(0, &inheritance->affinity);
    sigprocmask(SIG_SETMASK, NULL, &inheritance->blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;

        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&inheritance->ignored, number);
    }
}

void inheritance_restore(const struct inheritance *inheritance)
{
    limits_restore();
    if (!inheritance->captured)
        return;
    cpu_mask_set_affinity(0, &inheritance->affinity);
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&inheritance->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
}

static bool parse_id(const char *text, uid_t *id)
{
    uint64_t value = 0;

    if (!text || parse_unsigned(text, &value) || value >= (uid_t)-1)
        return false;
    *id = (uid_t)value;
    return true;
}

/* `account` is NULL for a uid that the password database lacks, as is common in containers. */
static int switch_to(uid_t uid, gid_t gid, const struct passwd *account)
{
    if (uid == geteuid())
        return 0;
    if ((account ? initgroups(account->pw_name, gid) : setgroups(0, NULL)) ||
        setresgid(gid, gid, gid) || setresuid(uid, uid, uid))
        return log_failure(-errno,
                           "cannot run the command as user %u: %s; "
                           "--user %u keeps the present user",
                           uid, strerror(errno), geteuid());
    if (!account)
        return setenv("HOME", "/", 1) || unsetenv("USER") || unsetenv("LOGNAME") ? -errno : 0;
    if (setenv("HOME", account->pw_dir, 1) || setenv("USER", account->pw_name, 1) ||
        setenv("LOGNAME", account->pw_name, 1))
        return -errno;
    return 0;
}

static int become_sudo_caller(void)
{
    const char *caller = getenv("SUDO_UID");
    uid_t uid = 0;
    gid_t gid = 0;

    if (geteuid() != 0 || !caller)
        return 0;
    if (!parse_id(caller, &uid))
        return log_failure(-EINVAL, "SUDO_UID is '%s', not a user id; name one with --user",
                           caller);
    const struct passwd *account = getpwuid(uid);
    if (!parse_id(getenv("SUDO_GID"), &gid))
        gid = account ? account->pw_gid : uid;
    return switch_to(uid, gid, account);
}

int child_become_user(const char *user)
{
    uid_t uid = 0;

    if (!user)
        return become_sudo_caller();
    const struct passwd *account = getpwnam(user);
    if (!account && !parse_id(user, &uid))
        return log_failure(-ENOENT, "--user: this host has no user '%s'", user);
    if (!account)
        account = getpwuid(uid);
    return account ? switch_to(account->pw_uid, account->pw_gid, account)
                   : switch_to(uid, uid, NULL);
}

uid_t child_user_id(const char *user)
{
    const struct passwd *account = user ? getpwnam(user) : NULL;
    uid_t uid = geteuid();

    if (user || uid == 0)
        parse_id(user ?: getenv("SUDO_UID"), &uid);
    return account ? account->pw_uid : uid;
}
