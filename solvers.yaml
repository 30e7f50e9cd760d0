# Which solver takes which class of problem. docs/solvers.md explains every key and how to override it.

classes:  # the first installed solver of each list is used
  LP: [highs, ipopt]
  MILP: [highs]
  QP: [highs, ipopt]  # convex objective, linear constraints
  NLP: [ipopt]
  MINLP: [scip]  # integers together with any quadratic or nonlinear term

start: piqp  # finds HiGHS a start on a wide LP or QP, and takes a QP that is too wide for it; null for none

time_limit: null  # seconds for a whole fit
gap: null  # the relative gap at which branching or a search may stop
log: false

# What solvers behind SolverFactory call these two limits, by factory name or a word in it.
gap_options:
  baron: EpsR
  cbc: ratioGap
  cplex: mip_tolerances_mipgap
  glpk: mipgap
  gurobi: MIPGap
  highs: mip_rel_gap
  mosek: dparam.mio_tol_rel_gap
  scip: limits/gap
  xpress: miprelstop
time_options:  # for the interfaces that ignore Pyomo's own time limit, or need whole seconds
  baron: MaxTime
  cplex: timelimit
  glpk: tmlim
  gurobi: TimeLimit
  ipopt: max_cpu_time
  mosek: dparam.optimizer_max_time
  xpress: timelimit

solvers:
  highs:
    interface: highspy
    handles: [LP, MILP, QP]
    install: pip install "highspy>=1.16.1"
    options:  # tolerances apply to the scaled model
      output_flag: false
      primal_feasibility_tolerance: 1.0e-9
      dual_feasibility_tolerance: 1.0e-9
      mip_feasibility_tolerance: 1.0e-9
      mip_rel_gap: 1.0e-9
      mip_abs_gap: 1.0e-9
      small_matrix_value: 1.0e-12
    qp_options:  # added for a QP, whose solver is less precise; its answer is polished afterwards
      primal_feasibility_tolerance: 1.0e-7
      dual_feasibility_tolerance: 1.0  # its objective is handed over times 1e7

  ipopt:
    interface: cyipopt  # without cyipopt, the Ipopt in CasADi's wheel is used; `casadi` always uses that one
    handles: [LP, QP, NLP]
    install: pip install casadi, or conda install -c conda-forge cyipopt
    options:
      print_level: 0
      sb: "yes"
      tol: 1.0e-10
      acceptable_tol: 1.0e-7
      acceptable_constr_viol_tol: 1.0e-7
      bound_relax_factor: 1.0e-10
    warm_start_options:  # added when the starting point is already nearly optimal
      mu_init: 1.0e-6
      bound_push: 1.0e-8
      bound_frac: 1.0e-8
      bound_relax_factor: 1.0e-7  # the max-spread constraints leave no interior without it
      tol: 1.0e-6
      acceptable_tol: 1.0e-5
      acceptable_constr_viol_tol: 1.0e-6
      constr_viol_tol: 1.0e-6
      max_iter: 1000

  piqp:
    interface: piqp
    handles: [LP, QP]
    install: pip install piqp
    options:
      eps_abs: 1.0e-10
      eps_rel: 1.0e-10
      eps_duality_gap_abs: 1.0e-10
      eps_duality_gap_rel: 1.0e-10

  scip:
    interface: pyomo
    factory: scip_direct
    handles: [LP, MILP, QP, NLP, MINLP]
    global: true
    sos: true
    install: pip install pyscipopt
    options:
      limits/gap: 1.0e-6
      limits/absgap: 1.0e-6
      numerics/feastol: 1.0e-7
      display/verblevel: 0
    qp_options:  # it can branch for ever on the last digits of a QP; its answer is polished afterwards
      limits/stallnodes: 20
      limits/gap: 1.0e-4
    log_options:  # added for `log`
      display/verblevel: 4

  glpk:
    interface: pyomo
    handles: [LP, MILP]
    install: conda install -c conda-forge glpk

  cbc:
    interface: pyomo
    handles: [LP]  # CBC 2.10 calls wrong answers to small MILPs optimal
    install: conda install -c conda-forge coincbc
