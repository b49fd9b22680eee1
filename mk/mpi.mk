# The MPI jobs that the tests trace, for this host and each MPI that it has; and the simulators.
MPI_FAMILIES := $(patsubst /usr/bin/mpicc.%,%,$(wildcard /usr/bin/mpicc.openmpi /usr/bin/mpicc.mpich))
MPI_JOBS := $(foreach family,$(MPI_FAMILIES),$(addprefix $(BUILD)/programs/$(family)/,\
	job job_mpi job_mpi_f08))

$(BUILD)/programs/%/job: tests/mpi/job.c
	$(call announce,CC) mpicc.$* -std=gnu11 -D_GNU_SOURCE -O2 -g -fno-ipa-cp -pthread $(WARNINGS) \
		-o $@ $<

$(BUILD)/programs/%/job_mpi: tests/mpi/job.F90
	$(call announce,FC) mpif90.$* -DMODULE=mpi -O2 -g -o $@ $<

$(BUILD)/programs/%/job_mpi_f08: tests/mpi/job.F90
	$(call announce,FC) mpif90.$* -DMODULE=mpi_f08 -O2 -g -o $@ $<

$(BUILD)/lint/tests/mpi/job.c.tidy: PROJECT_CPPFLAGS += \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I mpich))

ifeq ($(MACHINE),$(shell uname -m))
programs: $(MPI_JOBS)
endif

SIMULATORS := $(BUILD)/programs/simulated_job $(BUILD)/programs/simulated_mesh
$(SIMULATORS): $(LIBRARY)
$(SIMULATORS): PROGRAM_FLAGS += -Iuser $(LIBRARY) $(PROJECT_LIBS)
