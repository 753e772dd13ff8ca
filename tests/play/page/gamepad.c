/* Preloaded into the tests' Chromium, which then finds one Xbox 360 pad and reads its events from the pipe $GAMEPAD.
 * It stands in for libudev and the kernel. The browser's own driver, button mapping and Gamepad API are real. */

#define _GNU_SOURCE
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <linux/fcntl.h>

static const char NODE[] = "/dev/input/js0", PLACE[] = "/sys/devices/virtual/input/input0";
static char pad;

static int is(const char *text, const char *wanted) { return text && !strcmp(text, wanted); }

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = va_arg(rest, int);
  va_end(rest);
  return syscall(SYS_openat, AT_FDCWD, is(path, NODE) ? getenv("GAMEPAD") : path, flags, mode);
}
int open(const char *, int, ...) __attribute__((alias("open64")));

/* A search holds whether it is for input devices, and a monitor a pipe that stays silent. */
void *udev_enumerate_new(void *udev) { return calloc(1, 1); }
int udev_enumerate_add_match_subsystem(char *search, const char *name) { *search |= is(name, "input"); return 0; }
int udev_enumerate_scan_devices(char *search) { return 0; }
void *udev_enumerate_get_list_entry(char *search) { return *search ? &pad : NULL; }
void *udev_enumerate_unref(char *search) { free(search); return NULL; }
void *udev_monitor_new_from_netlink(void *udev, const char *name) {
  int *ends = calloc(2, sizeof(int));
  return pipe(ends) ? NULL : ends;
}
int udev_monitor_filter_add_match_subsystem_devtype(int *ends, const char *name, const char *type) { return 0; }
int udev_monitor_enable_receiving(int *ends) { return 0; }
int udev_monitor_get_fd(int *ends) { return ends[0]; }
void *udev_monitor_unref(int *ends) { return NULL; }

const char *udev_list_entry_get_name(void *entry) { return PLACE; }
void *udev_list_entry_get_next(void *entry) { return NULL; }
void *udev_device_new_from_syspath(void *udev, const char *path) { return is(path, PLACE) ? &pad : NULL; }
void *udev_device_unref(void *device) { return NULL; }
void *udev_device_get_parent(void *device) { return NULL; }
void *udev_device_get_parent_with_subsystem_devtype(void *device, const char *name, const char *type) {
  return is(name, "input") ? &pad : NULL;
}
const char *udev_device_get_devnode(void *device) { return NODE; }
const char *udev_device_get_syspath(void *device) { return PLACE; }
const char *udev_device_get_subsystem(void *device) { return "input"; }
const char *udev_device_get_driver(void *device) { return NULL; }
const char *udev_device_get_property_value(void *device, const char *name) {
  return is(name, "ID_INPUT_JOYSTICK") ? "1" : NULL;
}
const char *udev_device_get_sysattr_value(void *device, const char *name) {
  return is(name, "id/vendor") ? "045e" : is(name, "id/product") ? "028e" : is(name, "name") ? "Test pad" : NULL;
}
